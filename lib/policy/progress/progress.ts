import { getOrInsert } from "../../model/collections.js";
import type { Execution, TaskRef } from "../../model/execution.js";
import { type GroupSpec, groupAt, type JobSpec, ON_END } from "../../model/job.js";
import type { Completion, GroupProgress, Progress, Stage } from "../../model/progress.js";
import { OPEN_STAGES } from "../../model/progress.js";
import { givenResources } from "../../model/resources.js";
import { plural } from "../../model/units.js";
import { byBlock } from "./blocks.js";
import { countOf, uniform, valueAt } from "./run-lengths.js";

export function needsResolving({ files, lists, resumed }: GroupSpec): boolean {
  return files !== undefined || lists !== undefined || resumed === true;
}

/** Returns the stage that a group's task enters when it has no parent left to wait for. */
export function releasedStage(group: GroupSpec): Stage {
  return needsResolving(group) ? "resolving" : "ready";
}

export function epochOf({ epoch = 0 }: Progress): number {
  return epoch;
}

export function hasSucceeded(stage: Stage): boolean {
  return stage === "succeeded" || stage === "reused";
}

export function initialProgress(spec: JobSpec): Progress {
  const groups = spec.groups.map((group) => ({
    stages: uniform<Stage>(group.dependsOn.length > 0 ? "blocked" : releasedStage(group), group.tasks),
    rounds: uniform(0, group.tasks),
    notable: uniform(false, group.tasks),
  }));
  return { groups, resourceOverrides: [], ...(spec.onEnd && { onEnd: { stage: "blocked", round: 0 } }) };
}

type Stages = Pick<Progress, "groups" | "onEnd">;

export function progressAt(progress: Stages, position: number): GroupProgress {
  const group = position === ON_END ? progressOfOnEnd(progress) : progress.groups[position];
  if (!group) throw new RangeError(`there is no group at position ${position}`);
  return group;
}

function progressOfOnEnd(progress: Stages): GroupProgress | undefined {
  if (!progress.onEnd) return undefined;
  const { stage, round } = progress.onEnd;
  return {
    stages: uniform(stage === "blocked" && !hasTasksLeft(progress) ? "ready" : stage, 1),
    rounds: uniform(round, 1),
    notable: uniform(false, 1),
  };
}

/** Returns the positions of the job's groups, and then that of its `onEnd`. */
export function allPositions({ groups, onEnd }: Stages): number[] {
  return [...groups.keys(), ...(onEnd ? [ON_END] : [])];
}

/** Counts as `countTasks` does, and includes the job's `onEnd`. */
export function countWithOnEnd(progress: Stages, ...stages: Stage[]): number {
  return countTasks(progress, ...stages) + countOf(progressOfOnEnd(progress)?.stages ?? [], ...stages);
}

/** Returns whether any task of the job's groups has yet to end. */
export function hasTasksLeft(progress: Stages): boolean {
  return countTasks(progress, "blocked", "resolving", "ready", ...OPEN_STAGES) > 0;
}

export function stageOf(progress: Progress, { group, index }: Omit<TaskRef, "job">): Stage {
  return valueAt(progressAt(progress, group).stages, index);
}

export function roundOf(progress: Progress, { group, index }: Omit<TaskRef, "job">): number {
  return valueAt(progressAt(progress, group).rounds, index);
}

export function isOpen(stage: Stage): stage is (typeof OPEN_STAGES)[number] {
  return stage === "open" || stage === "cancelling" || stage === "skipping";
}

export function isUnfinished(stage: Stage): boolean {
  return stage === "blocked" || stage === "resolving" || stage === "ready" || isOpen(stage);
}

export function isOpenInRound(progress: Progress, task: Omit<TaskRef, "job"> & { round: number }): boolean {
  const exists = task.group === ON_END ? !!progress.onEnd : task.group < progress.groups.length;
  return exists && isOpen(stageOf(progress, task)) && roundOf(progress, task) === task.round;
}

const totalsByBlock = byBlock((groups) => {
  const totals = new Map<Stage, number>();
  for (const { stages } of groups)
    for (const run of stages) totals.set(run[0], (totals.get(run[0]) ?? 0) + run[1]);
  return totals;
});
const totals = new WeakMap<Stages, Map<Stage, number>[]>();

/** Each cycle asks several times about every job, so the totals are remembered. */
export function countTasks(progress: Stages, ...stages: Stage[]): number {
  let count = 0;
  for (const byStage of getOrInsert(totals, progress, () => totalsByBlock(progress)))
    for (const stage of stages) count += byStage.get(stage) ?? 0;
  return count;
}

/** Returns a group as it runs in one round, with whatever resources its retry was given. */
export function groupInRound(spec: JobSpec, progress: Progress, position: number, round: number): GroupSpec {
  const group = groupAt(spec, position);
  if (position === ON_END) return group;
  const { inherited = [], ...given } = progress.resourceOverrides[round - 1] ?? {};
  if (givenResources(given).length === 0) return group;
  const setByRetry = givenResources(given).filter((key) => !inherited.includes(key));
  const sizing = given.memoryMiB === undefined ? group.sizing : "requested";
  return { ...group, sizing, setByRetry, resources: { ...group.resources, ...given } };
}

/** Returns how the job ends, or undefined while a task or its `onEnd` is left to run. */
export function completionOf(progress: Progress): Completion | undefined {
  return progress.onEnd && isUnfinished(progress.onEnd.stage) ? undefined : resultOfTasks(progress);
}

/** Returns how the job's own tasks have ended, or undefined while one of them is left to run. */
export function resultOfTasks(progress: Progress): Completion | undefined {
  if (hasTasksLeft(progress)) return undefined;
  const failed = countTasks(progress, "failed");
  const cancelled = countTasks(progress, "cancelled");
  if (cancelled > 0 && (failed === 0 || progress.stoppedBy === "cancel")) {
    return { state: "cancelled", reason: progress.cancelReason ?? `${plural(cancelled, "task")} cancelled` };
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
