import { parseAttemptId, taskId } from "../../model/execution.js";
import type { Booking } from "../../model/ledger.js";
import type { Progress, Stage } from "../../model/progress.js";
import { OPEN_STAGES } from "../../model/progress.js";
import type { Counts, TaskState } from "../../model/report.js";
import { countOf } from "./run-lengths.js";

/** An open task is running while it has a booking. */
export function stateOf(stage: Stage): TaskState {
  return stage === "ready" || stage === "open" || stage === "cancelling" || stage === "skipping"
    ? "waiting"
    : stage;
}

/** Each group's tasks by state. `bookings` are the job's own. */
export function countByGroup(progress: Progress, bookings: Booking[]): Counts[] {
  const booked = new Map<number, Set<string>>();
  for (const turn of bookings.map(({ id }) => parseAttemptId(id))) {
    booked.set(turn.group, (booked.get(turn.group) ?? new Set<string>()).add(taskId(turn)));
  }
  return progress.groups.map(({ stages }, position) => {
    const running = Math.min(booked.get(position)?.size ?? 0, countOf(stages, ...OPEN_STAGES));
    return sumCounts([
      ...stages.map(([stage, length]) => ({ [stateOf(stage)]: length })),
      { running, waiting: -running },
    ]);
  });
}

export function sumCounts(all: Counts[]): Counts {
  const sums = new Map<string, number>();
  for (const [state, count] of all.flatMap(Object.entries)) sums.set(state, (sums.get(state) ?? 0) + count);
  return Object.fromEntries([...sums].filter(([, count]) => count > 0));
}
