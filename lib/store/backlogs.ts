import type { BackloggedJob, JobEntry } from "../model/inbox.js";
import { deserialize, serialize } from "./documents.js";
import type { Key, Table } from "./table.js";
import { EXISTS } from "./table.js";

type Place = Pick<BackloggedJob, "job" | "round" | "since">;

const DIRECTORY = "BACKLOGS";
const partitionOf = (backlog: string): string => `BACKLOG#${backlog}`;
const keyOf = (backlog: string, { since, job, round }: Place): Key => ({
  pk: partitionOf(backlog),
  sk: `${new Date(since).toISOString()}#${job}#${round}`,
});

/** A backlog holds jobs of one kind, oldest first. Only the dispatcher writes to it. */
export class Backlogs {
  constructor(private readonly table: Table) {}

  /** Returns the length of each backlog by its name. After a crash, a length may be off until that backlog is empty. */
  async lengths(): Promise<Map<string, number>> {
    const items = await this.table.query({ pk: DIRECTORY });
    return new Map(items.map(({ sk, jobs }) => [sk, Number(jobs)]));
  }

  /** A backlog is found only while it has a length, so this comes before its first job is added. */
  async setLength(backlog: string, jobs: number): Promise<void> {
    const key = { pk: DIRECTORY, sk: backlog };
    await (jobs > 0 ? this.table.put({ ...key, jobs }) : this.table.delete(key));
  }

  /** Returns the oldest jobs, or all of them if no limit is given. */
  async oldest(backlog: string, limit?: number): Promise<BackloggedJob[]> {
    return (await this.table.query({ pk: partitionOf(backlog), limit })).map(({ data }) => deserialize(data));
  }

  async add(backlog: string, job: BackloggedJob): Promise<void> {
    await this.table.put({ ...keyOf(backlog, job), data: serialize(job) });
  }

  /** Returns whether the job was there. */
  remove(backlog: string, job: Place): Promise<boolean> {
    return this.table.delete(keyOf(backlog, job), [EXISTS]);
  }

  /** Returns the entries whose jobs are not in the backlog that the entry names. */
  async lacking(entries: JobEntry[]): Promise<JobEntry[]> {
    const keyFor = (entry: JobEntry): Key[] => (entry.backlog ? [keyOf(entry.backlog, entry)] : []);
    const found = new Set((await this.table.getMany(entries.flatMap(keyFor))).map(({ sk }) => sk));
    return entries.filter((entry) => !keyFor(entry).some(({ sk }) => found.has(sk)));
  }
}
