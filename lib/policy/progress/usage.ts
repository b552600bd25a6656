import { parseAttemptId } from "../../model/execution.js";
import { ON_END } from "../../model/job.js";
import type { TaskOutcome } from "../../model/progress.js";
import type { TaskAttempt } from "../../model/task.js";
import type {
  ClusterUsage,
  HourlyUsage,
  UsageBy,
  UsageRecord,
  UsageRow,
  UsageTotals,
} from "../../model/usage.js";
import { runtimeOf } from "../stragglers/interventions.js";

const HOUR_MS = 3_600_000;
/** An hour's totals are kept on the job's item, so any further clusters are counted together. */
const MAX_CLUSTERS = 32;
const OTHER_CLUSTERS = "(others)";

/**
 * Returns what the attempts of an outcome's round used. `all` holds every attempt of the task. The task itself is
 * counted once, in the first round in which it ran, on the cluster of that round's last attempt.
 */
export function usageOfRound({ group, round }: TaskOutcome, all: TaskAttempt[]): ClusterUsage {
  const own = all.filter(({ id }) => parseAttemptId(id).round === round);
  const countsAsTask = group !== ON_END && own.length === all.length;
  return sumByCluster(
    own.map((attempt) => {
      const { cluster, cpus, memoryMiB, gpus } = attempt;
      const ms = Math.max(0, runtimeOf(attempt) ?? 0);
      const tasks = Number(countsAsTask && attempt === own.at(-1));
      return [cluster, [tasks, 1, cpus * ms, memoryMiB * ms, gpus * ms]];
    }),
  );
}

export function startOfHour(time: number): number {
  return time - (time % HOUR_MS);
}

/** Adds outcomes to a job's usage. In a new hour the totals begin afresh, and `closed` holds the earlier ones. */
export function addUsage(
  before: HourlyUsage | undefined,
  outcomes: TaskOutcome[],
  now: number,
): { usage?: HourlyUsage; closed?: HourlyUsage } {
  const added = outcomes.flatMap(({ usage = [] }) => usage);
  if (added.length === 0) return { usage: before };
  const endedAt = Math.max(now, before?.endedAt ?? 0);
  return before && startOfHour(before.endedAt) === startOfHour(endedAt)
    ? { usage: { endedAt, clusters: sumByCluster([...before.clusters, ...added]) } }
    : { usage: { endedAt, clusters: sumByCluster(added) }, closed: before };
}

function sumByCluster(entries: ClusterUsage): ClusterUsage {
  const sums = new Map<string, UsageTotals>();
  for (const [name, totals] of entries) {
    const cluster = sums.has(name) || sums.size < MAX_CLUSTERS ? name : OTHER_CLUSTERS;
    const earlier = sums.get(cluster);
    sums.set(cluster, totals.map((amount, at) => amount + (earlier?.[at] ?? 0)) as UsageTotals);
  }
  return [...sums];
}

export function countAttempts({ clusters }: HourlyUsage): number {
  return clusters.reduce((sum, [, [, attempts]]) => sum + attempts, 0);
}

/** Returns a row for each cluster of a record. Rows with the same key are yet to be merged. */
export function usageRowsOf(record: UsageRecord, by: UsageBy): UsageRow[] {
  const { job, name, user } = record;
  return record.clusters.map(([cluster, [tasks, attempts, cpuMs, memoryMiBMs, gpuMs]]) => ({
    ...(by === "job" ? { job, name, user } : { [by]: by === "cluster" ? cluster : record[by] }),
    tasks,
    attempts,
    cpuHours: cpuMs / HOUR_MS,
    memoryGiBHours: memoryMiBMs / 1024 / HOUR_MS,
    gpuHours: gpuMs / HOUR_MS,
  }));
}
