import type { Attempt, Cause, Intervention, InterventionOutcome } from "../../model/attempt.js";
import type { InterventionCounts } from "../../model/runtimes.js";

export type AttemptHistory = Pick<Attempt, "number" | "speculative" | "startedAt" | "endedAt" | "cause">;

/** An attempt that ends with one of these causes says nothing of how fast it would have been. */
const CUT_SHORT: readonly (Cause | undefined)[] = [
  "preempted",
  "interrupted",
  "node-lost",
  "launch-failed",
  "staging-failed",
  "cancelled",
];

const MISSES_TO_STOP = 3;
/** A large group has more to gain, so it is allowed one miss for this many tasks before interventions stop. */
const TASKS_PER_MISS = 100;
const MISSES_PER_HIT = 3;

export function interventionOutcome(
  intervention: Intervention,
  attempts: AttemptHistory[],
): InterventionOutcome {
  const slow = attempts.find(({ number }) => number === intervention.attempt);
  if (!slow) return "pending";
  const later = attempts.filter(({ number }) => number > slow.number);
  return intervention.action === "speculate"
    ? outcomeOfCopy(slow, later)
    : outcomeOfRestart(slow, later, intervention.runtimeMs);
}

/** Returns why a group with these outcomes gets no more interventions, or undefined if it may have more. */
export function reasonToStop(
  { faster = 0, "no-faster": misses = 0 }: InterventionCounts,
  tasks: number,
): string | undefined {
  if (misses < Math.max(MISSES_TO_STOP, tasks / TASKS_PER_MISS) + faster * MISSES_PER_HIT) return undefined;
  return `${misses} of ${misses + faster} interventions were no faster, so Drover makes no more: the slow tasks seem to have more to do`;
}

/** Returns undefined unless the attempt has both started and ended. */
export function runtimeOf({ startedAt, endedAt }: AttemptHistory): number | undefined {
  return startedAt === undefined || endedAt === undefined ? undefined : endedAt - startedAt;
}

function outcomeOfCopy(slow: AttemptHistory, later: AttemptHistory[]): InterventionOutcome {
  const copy = later.find(({ speculative }) => speculative);
  if (!copy) return slow.cause ? "not-run" : "pending";
  if (copy.cause === "success" && slow.cause !== "success") return "faster";
  if (!copy.cause && slow.cause !== "success") return "pending";
  return copy.startedAt === undefined || CUT_SHORT.includes(copy.cause) ? "not-run" : "no-faster";
}

/** A restart was faster if the task then took less time than the slow attempt had already spent. */
function outcomeOfRestart(
  slow: AttemptHistory,
  later: AttemptHistory[],
  spentMs: number,
): InterventionOutcome {
  if (slow.cause && slow.cause !== "straggler") return "not-run";
  const next = later.find(({ cause }) => !CUT_SHORT.includes(cause));
  if (!next) return later.at(-1)?.cause === "cancelled" ? "not-run" : "pending";
  if (!next.cause) return "pending";
  return next.cause === "success" && (runtimeOf(next) ?? spentMs) < spentMs ? "faster" : "no-faster";
}
