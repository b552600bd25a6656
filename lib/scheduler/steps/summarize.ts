import { orUnreadable } from "../../model/errors.js";
import { type JobRef, taskId } from "../../model/execution.js";
import { groupAt, type JobSpec } from "../../model/job.js";
import type { Completion } from "../../model/progress.js";
import type { Counts } from "../../model/report.js";
import { MAX_CAUSE_CHARACTERS } from "../../model/steps.js";
import type { Job } from "../../model/stored-job.js";
import { countByGroup, sumCounts } from "../../policy/progress/counts.js";
import { needsResolving } from "../../policy/progress/progress.js";
import { indexesOf } from "../../policy/progress/run-lengths.js";
import { reusedResults } from "../core/files/resume.js";
import { endJob } from "../core/job-end.js";
import type { Services } from "../core/services.js";

interface JobOutput {
  id: string;
  name: string;
  state: Completion["state"];
  counts: Counts;
  groups: { name: string; tasks: number; counts: Counts }[];
  outputs: Record<string, unknown>;
  truncated?: true;
}

type Summary = { state: Completion["state"]; output?: JobOutput; cause?: string };

/**
 * Step Functions allows 256 KB. The rest is left for Lambda's envelope, and for a state machine that waits on this
 * one.
 */
const MAX_OUTPUT_BYTES = 240_000;
const FAILURES_NAMED = 5;

/** Ends the job, and returns the output or the failure cause of its execution. */
export async function summarize(services: Services, ref: JobRef): Promise<Summary> {
  const end = await endJob(services, ref);
  if (end instanceof Error) return { state: "cancelled", cause: end.message };
  const { job, ended } = end;
  if (!ended)
    return { state: "failed", cause: `Job ${job.id} did not succeed, and goes on in ${job.executionArn}` };

  const spec = await orUnreadable(services.store.jobs.currentSpec(job));
  if (spec instanceof Error)
    return { state: ended.state === "succeeded" ? "failed" : ended.state, cause: spec.message };
  if (ended.state === "succeeded") return { state: ended.state, output: await outputOf(services, job, spec) };
  const cause = [
    `Job ${job.name} (${job.id}): ${ended.reason}`,
    ...(await firstFailures(services, job, spec)),
  ];
  return { state: ended.state, cause: cause.join("\n").slice(0, MAX_CAUSE_CHARACTERS) };
}

async function outputOf(services: Services, { id, name, progress }: Job, spec: JobSpec): Promise<JobOutput> {
  const { store } = services;
  const counts = countByGroup(progress, []);
  const single = [...spec.groups.keys()]
    .filter((group) => groupAt(spec, group).tasks === 1)
    .map((group) => ({ job: id, group, index: 0 }));
  const tasks = await store.tasks.getMany(single);
  const reused = await reusedResults(services, progress, single);
  const allOutputs = single.flatMap((ref): [string, unknown][] => {
    const output = (reused.get(taskId(ref)) ?? tasks.get(taskId(ref)))?.output;
    return output === undefined ? [] : [[groupAt(spec, ref.group).name, JSON.parse(output)]];
  });
  const allGroups = spec.groups.map(({ name, tasks }, position) => ({
    name,
    tasks,
    counts: counts[position] ?? {},
  }));

  let bytesLeft = MAX_OUTPUT_BYTES;
  const takeWhatFits = <Value>(values: Value[]): Value[] => {
    const taken: Value[] = [];
    for (const value of values) {
      const bytes = Buffer.byteLength(JSON.stringify(value)) + 1;
      if (bytes > bytesLeft) continue;
      bytesLeft -= bytes;
      taken.push(value);
    }
    return taken;
  };
  // Outputs come first, because a calling state machine waits for them.
  const [outputs, groups] = [takeWhatFits(allOutputs), takeWhatFits(allGroups)];
  const whole = outputs.length === allOutputs.length && groups.length === allGroups.length;
  const output = { id, name, state: "succeeded", counts: sumCounts(counts), groups } as const;
  return { ...output, outputs: Object.fromEntries(outputs), ...(!whole && { truncated: true }) };
}

async function firstFailures({ store }: Services, job: Job, spec: JobSpec): Promise<string[]> {
  const failed = job.progress.groups
    .flatMap(({ stages }, group) =>
      [...indexesOf(stages, "failed")].map((index) => ({ job: job.id, group, index })),
    )
    .slice(0, FAILURES_NAMED);
  const [tasks, resolutions] = await Promise.all([
    store.tasks.getMany(failed),
    store.resolutions.ofTasks(failed.filter(({ group }) => needsResolving(groupAt(spec, group)))),
  ]);
  return failed.map((ref) => {
    const reason = resolutions.get(taskId(ref))?.error ?? tasks.get(taskId(ref))?.outcome?.reason;
    return `${groupAt(spec, ref.group).name}:${ref.index}: ${reason}`;
  });
}
