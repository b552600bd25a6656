import type { Attempt, Stop } from "../../model/attempt.js";
import type { GroupSpec, PlacementRule } from "../../model/job.js";
import type { Booking } from "../../model/ledger.js";
import type { FleetInfo } from "../../model/load.js";
import type { TaskAttempt } from "../../model/task.js";
import { formatSeconds } from "../../model/units.js";
import type { PlacementInput } from "./criteria.js";
import { findCandidates } from "./criteria.js";

/** The wrapper ends an attempt at its time limit. One that is still running this much later is stopped from outside. */
const OVERTIME_MS = 30_000;

/** Returns the stop for an attempt on Fargate or Batch that has outlived its time limit. */
export function overtimeStop(
  { startedAt, size: { timeSeconds } }: Booking,
  now: number,
  graceSeconds = 0,
): Stop | undefined {
  if (startedAt === undefined || timeSeconds === undefined) return undefined;
  if (now - startedAt <= (timeSeconds + graceSeconds) * 1000 + OVERTIME_MS) return undefined;
  return { cause: "timeout", reason: `it ran past its ${formatSeconds(timeSeconds)}` };
}

/** Returns the reason to move on, if an attempt has waited on these clusters for longer than `startWithin`. */
export function missedStartWithin(
  { startWithinSeconds }: PlacementRule,
  clusters: string[],
  waitedMs: number,
): string | undefined {
  if (startWithinSeconds === undefined || waitedMs <= startWithinSeconds * 1000) return undefined;
  return `not started on ${clusters.join(" or ")} within ${formatSeconds(startWithinSeconds)}`;
}

/** An attempt gives up its place in a platform's queue only for a cluster that has not already failed to start its task. */
export function hasUntriedCluster(
  input: PlacementInput,
  cluster: string,
  attempts: Attempt[],
  { config, nodes }: FleetInfo,
): boolean {
  const failed = attempts.filter(({ cause }) => cause === "launch-failed").map((attempt) => attempt.cluster);
  const excludedClusters = [...failed, cluster];
  const { clusters } = findCandidates({ ...input, excludedClusters }, config, nodes);
  return clusters.some(({ name }) => !excludedClusters.includes(name));
}

/** A group that sets `startWithin` would rather move on than try a cluster that could not launch it. */
export function failedToStartOn({ placement }: GroupSpec, attempt: TaskAttempt | undefined): string[] {
  return placement.startWithinSeconds !== undefined && attempt?.cause === "launch-failed"
    ? [attempt.cluster]
    : [];
}
