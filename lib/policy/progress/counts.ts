import { getOrInsert } from "../../model/collections.js";
import { parseAttemptId, taskId } from "../../model/execution.js";
import type { Progress, Stage } from "../../model/progress.js";
import { OPEN_STAGES } from "../../model/progress.js";
import type { Counts, TaskState } from "../../model/report.js";
import { isOpen } from "./progress.js";
import { countOf } from "./run-lengths.js";

/** Returns the state that users see for a stage. `countByGroup` then counts open tasks with a booking as running. */
export function stateOf(stage: Stage): TaskState {
  if (stage === "reused") return "succeeded";
  return stage === "resolving" || stage === "ready" || isOpen(stage) ? "waiting" : stage;
}

/** Counts each group's tasks by state. `running` holds the ids of the job's attempts that have a booking. */
export function countByGroup(progress: Progress, running: string[]): Counts[] {
  const booked = new Map<number, Set<string>>();
  for (const ref of running.map(parseAttemptId)) {
    getOrInsert(booked, ref.group, () => new Set()).add(taskId(ref));
  }
  return progress.groups.map(({ stages }, position) => {
    const tasks = Math.min(booked.get(position)?.size ?? 0, countOf(stages, ...OPEN_STAGES));
    return sumCounts([
      ...stages.map(([stage, length]) => ({ [stateOf(stage)]: length })),
      { running: tasks, waiting: -tasks },
    ]);
  });
}

export function sumCounts(all: Counts[]): Counts {
  const sums = new Map<string, number>();
  for (const [state, count] of all.flatMap(Object.entries)) sums.set(state, (sums.get(state) ?? 0) + count);
  return Object.fromEntries([...sums].filter(([, count]) => count > 0));
}
