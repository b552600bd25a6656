import type { TaskRef } from "../../../model/execution.js";
import { taskId } from "../../../model/execution.js";
import type { GroupSpec, Item, JobSpec } from "../../../model/job.js";
import { groupAt, itemsOf } from "../../../model/job.js";
import type { Progress } from "../../../model/progress.js";
import type { Resolution, TaskResult } from "../../../model/reuse.js";
import type { Job } from "../../../model/stored-job.js";
import { stageOf } from "../../../policy/progress/progress.js";
import { taskIdentity } from "../../../policy/reuse/definition.js";
import { resumedTasks, withResumedGroups } from "../../../policy/reuse/resume.js";
import { sha256Of } from "../../../staging/digests.js";
import type { Services } from "../services.js";
import type { Forecast } from "./forecast.js";
import { resultsOf } from "./job-files.js";

/** Holds the resolutions of the tasks that `--resume` keeps, by the group's position and then by index. */
export type Kept = Map<number, Map<number, Resolution>>;

/** Returns the digest that a kept task must still have when its turn comes. */
export function resumeKey(group: GroupSpec, items: Item[], index: number): string {
  return sha256Of(taskIdentity(group, items, index)).slice(0, 16);
}

/** Decides what a new job keeps of an earlier one, and returns its spec with the groups that have to wait marked. */
export async function resume(
  services: Services,
  spec: JobSpec,
  expected: Forecast,
  earlier: Job,
): Promise<{ spec: JobSpec; kept: Kept }> {
  const { jobs, resolutions } = services.store;
  const earlierSpec = await jobs.wholeSpec(earlier);
  const withHits = new Set([...expected.hits.keys()].map((position) => groupAt(spec, position).name));
  const results = new Map<number, Map<number, TaskResult>>();
  for (const [position, { name, tasks }] of earlierSpec.groups.entries()) {
    if (withHits.has(name))
      results.set(position, await resultsOf(services, earlier, position, [...Array(tasks).keys()]));
  }
  const counterparts = resumedTasks(
    expected.spec,
    { spec: earlierSpec, progress: earlier.progress },
    (task, old) => {
      const hit = expected.hits.get(task.group)?.get(task.index);
      return hit !== undefined && hit.files === results.get(old.group)?.get(old.index)?.files;
    },
  );

  const kept: Kept = new Map();
  for (const [position, tasks] of counterparts) {
    const group = groupAt(expected.spec, position);
    const reusedThen = [...tasks.values()].filter((old) => stageOf(earlier.progress, old) === "reused");
    const records = await resolutions.getMany(
      { job: earlier.id, group: reusedThen[0]?.group ?? 0 },
      reusedThen.map(({ index }) => index),
    );
    const resolutionOf = (index: number, old: Omit<TaskRef, "job">): Resolution => {
      const inherited = stageOf(earlier.progress, old) === "reused" ? records[old.index]?.reused : undefined;
      const reused = inherited ?? { madeBy: { job: earlier.id, ...old } };
      return { epoch: -1, key: resumeKey(group, itemsOf(group, index), index), reused };
    };
    kept.set(position, new Map([...tasks].map(([index, old]) => [index, resolutionOf(index, old)])));
  }
  return { spec: withResumedGroups(spec, counterparts), kept };
}

/**
 * Returns the results of those of the tasks that were reused, by their ids. A task that `--resume` kept finds its
 * output on the task that ran.
 */
export async function reusedResults(
  { store }: Services,
  progress: Progress,
  tasks: TaskRef[],
): Promise<Map<string, TaskResult>> {
  const resolutions = await store.resolutions.ofTasks(
    tasks.filter((task) => stageOf(progress, task) === "reused"),
  );
  const results = [...resolutions].flatMap(([id, resolution]) =>
    resolution?.reused ? [{ id, ...resolution.reused }] : [],
  );
  const ran = await store.tasks.getMany(
    results.filter(({ files }) => files === undefined).map(({ madeBy }) => madeBy),
  );
  return new Map(
    results.map(({ id, ...result }) => [id, { output: ran.get(taskId(result.madeBy))?.output, ...result }]),
  );
}
