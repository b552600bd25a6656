import type { TaskRef } from "../../model/execution.js";
import { groupAt, type JobSpec, workOf } from "../../model/job.js";
import type { GroupProgress, Progress, TaskOutcome } from "../../model/progress.js";
import { addInterventionOutcome, addSuccess } from "../stragglers/runtimes.js";
import { cancel } from "./control.js";
import { followDependencies } from "./dependencies.js";
import { countTasks, isOpen, progressAt, roundOf, stageOf } from "./progress.js";
import { indexesOf, withValues } from "./run-lengths.js";

/** Run times are kept exactly up to this many for a job, shared among its groups, so that its item stays small. */
const EXACT_RUNTIMES = { job: 10_000, leastForGroup: 16, mostForGroup: 256 };

/** An outcome counts only while its task is open in that round, so one that comes twice or late changes nothing. */
export function applyOutcomes(spec: JobSpec, before: Progress, outcomes: TaskOutcome[]): Progress {
  const after = { ...before, groups: [...before.groups] };
  let changed = false;
  for (const outcome of outcomes) {
    if (!isOpen(stageOf(after, outcome)) || roundOf(after, outcome) !== outcome.round) continue;
    after.groups[outcome.group] = record(spec, after, outcome);
    const { group, index, warning } = outcome;
    if (warning)
      after.warned = { group, index, warning, ...after.warned, tasks: (after.warned?.tasks ?? 0) + 1 };
    changed = true;
  }
  if (!changed) return before;

  const progress = followDependencies(spec, before, after);
  const failures = countTasks(progress, "failed");
  const goingWrong = failures > countTasks(before, "failed") && failures >= (spec.maxFailures ?? Infinity);
  if (!goingWrong || progress.stoppedBy) return progress;
  const stopped = cancel(spec, progress, {});
  return stopped.tasks > 0 ? { ...stopped.progress, stoppedBy: "max-failures" } : progress;
}

function record(spec: JobSpec, progress: Progress, outcome: TaskOutcome): GroupProgress {
  const { index, state } = outcome;
  const group = progressAt(progress, outcome.group);
  const skipped = stageOf(progress, outcome) === "skipping" && state !== "succeeded";
  const notable =
    outcome.causes.length > 1 || outcome.interventions.length > 0 || outcome.round > 0 || !!outcome.warning;
  const causes = { ...group.causes };
  for (const cause of outcome.causes) causes[cause] = (causes[cause] ?? 0) + 1;
  const [requested, allocated, used] = group.memory ?? [0, 0, 0];
  return {
    ...group,
    stages: withValues(group.stages, [[index, skipped ? "skipped" : state]]),
    notable: withValues(group.notable, [[index, notable]]),
    causes,
    memory: [requested + outcome.memory[0], allocated + outcome.memory[1], used + outcome.memory[2]],
    runtimes: groupAt(spec, outcome.group).stragglers && withRuntimes(spec, group, outcome),
  };
}

function withRuntimes(spec: JobSpec, group: GroupProgress, outcome: TaskOutcome): GroupProgress["runtimes"] {
  const { job, leastForGroup, mostForGroup } = EXACT_RUNTIMES;
  const share = Math.floor(job / spec.groups.filter(({ stragglers }) => stragglers).length);
  const runtimes = outcome.interventions.reduce(addInterventionOutcome, group.runtimes);
  if (outcome.runtimeMs === undefined) return runtimes;
  const sample = { runtimeMs: outcome.runtimeMs, work: workOf(groupAt(spec, outcome.group), outcome.index) };
  return addSuccess(runtimes, sample, Math.min(mostForGroup, Math.max(leastForGroup, share)));
}

/** Marks the first ready tasks of each group as open, and says which they are. */
export function openTasks(
  before: Progress,
  wanted: { group: number; count: number }[],
): { progress: Progress; opened: Omit<TaskRef, "job">[] } {
  const groups = [...before.groups];
  const opened = wanted.flatMap(({ group, count }) => {
    const current = progressAt({ groups }, group);
    const ready = indexesOf(current.stages, "ready");
    const indexes = Array.from({ length: count }, (): number | undefined => ready.next().value).filter(
      (index) => index !== undefined,
    );
    const stages = withValues(
      current.stages,
      indexes.map((index) => [index, "open"]),
    );
    groups[group] = { ...current, stages };
    return indexes.map((index) => ({ group, index }));
  });
  return { progress: opened.length > 0 ? { ...before, groups } : before, opened };
}
