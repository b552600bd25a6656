import type { Job } from "../model/stored-job.js";
import type { UsageRecord } from "../model/usage.js";
import { countAttempts, startOfHour } from "../policy/progress/usage.js";
import { deserialize, serialize } from "./documents.js";
import type { Retention } from "./retention.js";
import type { Table } from "./table.js";

const PARTITION = "USAGE";

const hourOf = (time: number): string => new Date(startOfHour(time)).toISOString();

/** Records sort by this key, and a page of them is named by the key that it follows. */
export function usageKey({ endedAt, job }: UsageRecord): string {
  return `${hourOf(endedAt)}#${job}`;
}

export function usageRecordOf({ id, name, user, class: className, usage }: Job): UsageRecord | undefined {
  return usage && { job: id, name, user, class: className, ...usage };
}

/**
 * Keeps a record for each hour in which a job's tasks ended. An outcome is counted on the job's item, in the write
 * that applies it, and so it is counted once. A record is only a copy of those totals, so writing it twice is harmless.
 */
export class UsageRecords {
  constructor(
    private readonly table: Table,
    private readonly retention: Retention,
  ) {}

  /** Copies the totals that are on a job's item. A late copy does not replace one that counts more attempts. */
  async copyFrom(job: Job): Promise<void> {
    const record = usageRecordOf(job);
    if (!record) return;
    const attempts = countAttempts(record);
    const item = { pk: PARTITION, sk: usageKey(record), attempts, data: serialize(record) };
    await this.table.put({ ...item, expiresAt: this.retention.fromNow() }, [
      { path: "attempts", atMost: attempts },
    ]);
  }

  /** Returns records in the order of their keys, from the hour that holds `since` to the one that holds `until`. */
  async page(since: number, until: number, limit: number, after?: string): Promise<UsageRecord[]> {
    const between: [string, string] = [hourOf(since), `${hourOf(until)}~`];
    return (await this.table.query({ pk: PARTITION, between, limit, after })).map(({ data }) =>
      deserialize(data),
    );
  }
}
