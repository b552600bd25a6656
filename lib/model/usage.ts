import { z } from "zod";

/** The last three are what was booked, multiplied by the run time in milliseconds. */
export type UsageTotals = [
  tasks: number,
  attempts: number,
  cpuMs: number,
  memoryMiBMs: number,
  gpuMs: number,
];

export type ClusterUsage = [cluster: string, totals: UsageTotals][];

/** Holds the totals of a job's tasks that ended within one hour of the clock. */
export interface HourlyUsage {
  /** The last of those tasks ended at this time. */
  endedAt: number;
  clusters: ClusterUsage;
}

/** A record holds one hour of a job's usage, with all that reports group it by. */
export interface UsageRecord extends HourlyUsage {
  job: string;
  name: string;
  user: string;
  class: string;
}

export const usageBySchema = z.enum(["user", "class", "cluster", "job"]);
export type UsageBy = z.infer<typeof usageBySchema>;

/** A row has the one key by which it is grouped. A job's row also has the job's `name` and `user`. */
export const usageRowSchema = z.object({
  job: z.string().optional(),
  name: z.string().optional(),
  user: z.string().optional(),
  class: z.string().optional(),
  cluster: z.string().optional(),
  tasks: z.int(),
  attempts: z.int(),
  cpuHours: z.number(),
  memoryGiBHours: z.number(),
  gpuHours: z.number(),
});
export type UsageRow = z.infer<typeof usageRowSchema>;

export function usageRowKey({ job, user, class: className, cluster }: UsageRow): string {
  return job ?? user ?? className ?? cluster ?? "";
}

/** Adds up the rows that have the same key, and puts the largest first. */
export function mergeUsageRows(rows: Iterable<UsageRow>): UsageRow[] {
  const merged = new Map<string, UsageRow>();
  for (const row of rows) {
    const sum = merged.get(usageRowKey(row));
    if (!sum) merged.set(usageRowKey(row), { ...row });
    else
      for (const amount of ["tasks", "attempts", "cpuHours", "memoryGiBHours", "gpuHours"] as const)
        sum[amount] += row[amount];
  }
  return [...merged.values()].sort((a, b) => b.cpuHours - a.cpuHours);
}
