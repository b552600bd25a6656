import { InputError } from "../../model/errors.js";
import { bodyBytes } from "../../model/payload-limits.js";
import { MIB } from "../../model/units.js";
import { mergeUsageRows, type UsageRecord, type UsageRow, usageRowKey } from "../../model/usage.js";
import { countAttempts, usageRowsOf } from "../../policy/progress/usage.js";
import { usageKey, usageRecordOf } from "../../store/usage-records.js";
import type { Services } from "../core/services.js";
import type { Operation } from "./caller.js";

/** A page ends after this many records, or with the record that takes its rows past this size. */
const PAGE = { records: 20_000, bytes: 4 * MIB };

/** Reads the stored records and the jobs in view. It reads no task, and no job that has ended. */
export const usage: Operation<"usage"> = async (services, { by, after, ...period }) => {
  const since = Math.max(0, period.since === undefined ? 0 : Date.parse(period.since));
  const until = period.until === undefined ? services.now() + 1 : Date.parse(period.until);
  if (since > until) throw new InputError("since must not be later than until, or than now");
  const { records, next } = await readPage(services, since, until, after);

  const rows: UsageRow[] = [];
  const keys = new Set<string>();
  let bytes = 0;
  for (const record of records.filter(({ endedAt }) => endedAt >= since && endedAt < until)) {
    for (const row of usageRowsOf(record, by)) {
      if (!keys.has(usageRowKey(row))) bytes += bodyBytes(row);
      keys.add(usageRowKey(row));
      rows.push(row);
    }
    if (bytes > PAGE.bytes) return { usage: mergeUsageRows(rows), next: usageKey(record) };
  }
  return { usage: mergeUsageRows(rows), next };
};

/** The jobs are read first. One that leaves the view in between has copied its totals by the time the records are read. */
async function readPage(
  { store }: Services,
  since: number,
  until: number,
  after: string | undefined,
): Promise<{ records: UsageRecord[]; next?: string }> {
  const inView = await store.jobs.getManyUnexpired((await store.jobEntries.active()).map(({ job }) => job));
  const stored = await store.usageRecords.page(since, until, PAGE.records, after);
  const byKey = new Map(stored.map((record) => [usageKey(record), record]));
  const next = [...byKey.keys()][PAGE.records - 1];
  for (const record of inView.flatMap((job) => usageRecordOf(job) ?? [])) {
    const key = usageKey(record);
    const copy = byKey.get(key);
    const isOnPage = key > (after ?? "") && key <= (next ?? key);
    if (isOnPage && (!copy || countAttempts(copy) < countAttempts(record))) byKey.set(key, record);
  }
  return { records: [...byKey].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, record]) => record), next };
}
