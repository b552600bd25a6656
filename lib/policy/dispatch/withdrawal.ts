import { isSpeculative } from "../../model/execution.js";
import type { Waiter } from "../../model/inbox.js";
import type { PlacementRule } from "../../model/job.js";
import type { Progress } from "../../model/progress.js";
import type { Withdrawal } from "../../model/steps.js";
import { missedStartWithin } from "../placement/deadlines.js";
import { roundOf, stageOf } from "../progress/progress.js";

/** Holds the facts that decide whether a waiter stays in the queue. */
export interface WaiterContext {
  now: number;
  configVersion: number;
  placement: PlacementRule;
  /** Returns the clusters that could take the attempt now, leaving out the given ones where others can. */
  candidates(excluded: string[]): string[];
}

export const NOT_NEEDED: Withdrawal = { action: "cancel", reason: "the task was cancelled or skipped" };

/** A waiter is cancelled if its task no longer needs it. `isRunning` takes the number of an attempt of its task. */
export function reasonToCancel(
  waiter: Waiter,
  progress: Progress,
  isRunning: (attempt: number) => boolean,
): Withdrawal | undefined {
  if (stageOf(progress, waiter) !== "open" || roundOf(progress, waiter) !== waiter.round) return NOT_NEEDED;
  if (isSpeculative(waiter) && !isRunning(waiter.copy)) {
    return { action: "cancel", reason: `attempt ${waiter.copy} ended before its copy found capacity` };
  }
  return undefined;
}

/**
 * A waiter goes back to SelectCluster if its choice of clusters is out of date, and then keeps its age. It also goes
 * back if those clusters have not started it in time, and its wait on the next ones is then counted afresh.
 */
export function reasonToPlaceAgain(waiter: Waiter, context: WaiterContext): Withdrawal | undefined {
  const { clusters, since } = waiter;
  const { now, candidates, placement } = context;
  const areAllNew = (others: string[]): boolean =>
    others.length > 0 && !others.some((one) => clusters.includes(one));
  if (waiter.configVersion < context.configVersion)
    return { action: "place-again", reason: "the configuration changed", since };
  if (areAllNew(candidates([])))
    return { action: "place-again", reason: "other clusters can take it now", since };
  const reason = missedStartWithin(placement, clusters, now - since);
  return reason && areAllNew(candidates(clusters))
    ? { action: "place-again", reason, exclude: clusters }
    : undefined;
}
