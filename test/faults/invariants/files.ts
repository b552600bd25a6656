// Checks invariants 9 and 10 for the pipeline of the feature `files`, from what its processes really wrote.

import type { TaskRef } from "../../../lib/model/execution.js";
import { taskId } from "../../../lib/model/execution.js";
import type { Manifest, Publication } from "../../../lib/model/files.js";
import type { Job } from "../../../lib/model/stored-job.js";
import { stageOf } from "../../../lib/policy/progress/progress.js";
import type { Process } from "../world/process.js";
import { type Facts, taskOf } from "./facts.js";
import { ensure } from "./violation.js";

const GROUPS = ["split", "work", "check", "gather"];
const shown = (manifest: Manifest = []) =>
  manifest
    .filter(({ type }) => type === "file")
    .map(({ path, sha256 }) => `${path} ${sha256.slice(0, 8)}`)
    .sort()
    .join();

function winnerOf({ tasks, processes }: Facts, task: TaskRef): Process | undefined {
  return processes.get(
    tasks.get(taskId(task))?.attempts.findLast(({ cause }) => cause === "success")?.id ?? "",
  );
}

function outputsOf({ world }: Facts, process: Process | undefined): Manifest | undefined {
  return world.files.manifests.get(process?.ended?.evidence.files ?? "");
}

/** Returns the task that ran for this one, if it has succeeded. */
async function madeBy({ world }: Facts, { progress }: Job, task: TaskRef): Promise<TaskRef | undefined> {
  const stage = stageOf(progress, task);
  if (stage === "reused") return (await world.store.resolutions.get(task))?.reused?.madeBy;
  return stage === "succeeded" ? task : undefined;
}

/** Works out a task's inputs with none of the scheduler's code, and checks that its parents' files are published. */
async function expectedInputs(facts: Facts, job: Job, { group, index }: TaskRef): Promise<Manifest> {
  const { files } = facts.world;
  const { groups } = facts.specs.get(job.id)!;
  if (GROUPS[group] === "split") return [];
  if (GROUPS[group] === "work") {
    const sources = files.manifests.get(
      job.sources ?? (await facts.world.store.jobs.admitted(job.id)).sources!,
    )!;
    return sources.filter(({ path }) => path === `source/${groups[group]!.items![index]!.value}`);
  }
  const isLinked = GROUPS[group] === "check" && !groups[group - 1]!.lists;
  const parents = isLinked ? [index] : [...Array(groups[group - 1]!.tasks).keys()];
  const inputs: Manifest = [];
  for (const parent of parents) {
    const maker = await madeBy(facts, job, { job: job.id, group: group - 1, index: parent });
    if (!maker) continue;
    ensure(
      9,
      files.published.has(taskId(maker)),
      () => `the outputs of ${taskId(maker)} were never published`,
    );
    inputs.push(...outputsOf(facts, winnerOf(facts, maker))!);
  }
  return inputs;
}

function inputsOf({ world }: Facts, { assignment }: Process): Manifest | undefined {
  return world.files.manifests.get(assignment.files!.inputs);
}

export function checkPublication(facts: Facts, { owner, manifest }: Publication): void {
  const winners = shown(outputsOf(facts, winnerOf(facts, owner!.madeBy)));
  ensure(
    9,
    shown(manifest) === winners,
    () => `${shown(manifest)} was published, and the winner wrote ${winners}`,
  );
}

/** Notes what a task must get, at the moment that the resolver's answer is taken. */
export async function checkResolved(facts: Facts, job: Job, task: TaskRef): Promise<void> {
  const id = taskId(task);
  const expected = shown(await expectedInputs(facts, job, task));
  facts.expectedInputs.set(id, expected);
  const maker = stageOf(job.progress, task) === "reused" && (await madeBy(facts, job, task));
  if (maker === false) return;

  const process = maker && winnerOf(facts, maker);
  ensure(10, process, () => `${id} is reused, and no process made its result`);
  const { command, env, items } = facts.specs.get(job.id)!.groups[task.group]!;
  const { assignment } = process!;
  const isSame =
    assignment.command === command &&
    Object.entries(env).every(([name, value]) => assignment.env[name] === value) &&
    assignment.runs[0]!.DROVER_ITEM === (items?.[task.index]?.value ?? "") &&
    shown(inputsOf(facts, process!)) === expected;
  ensure(10, isSame, () => `${id} has the result of ${process!.id}, which differs from it`);
  const lost = outputsOf(facts, process)!.find(({ sha256 }) => !facts.world.files.contents.has(sha256));
  ensure(10, !lost, () => `${id} is reused, and ${lost?.path} is not stored`);
}

export function checkStaged(facts: Facts, process: Process): void {
  const [staged, expected] = [shown(inputsOf(facts, process)), facts.expectedInputs.get(taskOf(process.id))];
  ensure(9, staged === expected, () => `${process.id} got the inputs ${staged}, and not ${expected}`);
}
