import type { Execution, TaskRef } from "../../model/execution.js";
import { type GroupSpec, groupAt, type JobSpec } from "../../model/job.js";
import type { Completion, GroupProgress, Progress, Stage } from "../../model/progress.js";
import { OPEN_STAGES } from "../../model/progress.js";
import { sizeKeys } from "../../model/resources.js";
import { plural } from "../../model/units.js";
import { countOf, uniform, valueAt } from "./run-lengths.js";

export function initialProgress(spec: JobSpec): Progress {
  const groups = spec.groups.map(({ tasks, dependsOn }) => ({
    stages: uniform<Stage>(dependsOn.length > 0 ? "blocked" : "ready", tasks),
    rounds: uniform(0, tasks),
    notable: uniform(false, tasks),
  }));
  return { groups, resourceOverrides: [] };
}

export function progressAt({ groups }: Pick<Progress, "groups">, position: number): GroupProgress {
  const group = groups[position];
  if (!group) throw new RangeError(`there is no group at position ${position}`);
  return group;
}

export function stageOf(progress: Progress, { group, index }: Omit<TaskRef, "job">): Stage {
  return valueAt(progressAt(progress, group).stages, index);
}

export function roundOf(progress: Progress, { group, index }: Omit<TaskRef, "job">): number {
  return valueAt(progressAt(progress, group).rounds, index);
}

export function isOpen(stage: Stage): boolean {
  return OPEN_STAGES.some((open) => open === stage);
}

export function countTasks(progress: Progress, ...stages: Stage[]): number {
  return progress.groups.reduce((count, group) => count + countOf(group.stages, ...stages), 0);
}

/** A group as it runs in one round: with whatever resources its retry was given. */
export function groupInRound(spec: JobSpec, progress: Progress, position: number, round: number): GroupSpec {
  const group = groupAt(spec, position);
  const { inherited = [], ...given } = progress.resourceOverrides[round - 1] ?? {};
  const setByRetry = sizeKeys(given).filter((key) => !inherited.includes(key));
  if (sizeKeys(given).length === 0) return group;
  const sizing = given.memoryMiB === undefined ? group.sizing : "requested";
  return { ...group, sizing, setByRetry, resources: { ...group.resources, ...given } };
}

/** How the job ends, once no task is left to run. */
export function completionOf(progress: Progress): Completion | undefined {
  if (countTasks(progress, "blocked", "ready", ...OPEN_STAGES) > 0) return undefined;
  const failed = countTasks(progress, "failed");
  const cancelled = countTasks(progress, "cancelled");
  if (cancelled > 0 && (failed === 0 || progress.stoppedBy === "cancel")) {
    return { state: "cancelled", reason: `${plural(cancelled, "task")} cancelled` };
  }
  if (failed === 0) return { state: "succeeded" };
  const stopped =
    progress.stoppedBy === "max-failures" ? ", which reached maxFailures and stopped the job" : "";
  return { state: "failed", reason: `${plural(failed, "task")} failed${stopped}` };
}

/** Returns the execution with which a task begins its current round. */
export function firstExecution(
  job: string,
  progress: Progress,
  { group, index }: Omit<TaskRef, "job">,
): Execution {
  return { job, group, index, round: roundOf(progress, { group, index }), generation: 0, copy: 0 };
}
