import type { JobRef } from "../model/execution.js";
import type { JobEntry } from "../model/inbox.js";
import type { Token } from "../model/steps.js";
import { assign, EXISTS, type Item, type Key, type Table, unchanged } from "./table.js";

const nameOf = ({ job, round }: JobRef): string => `JOB#${job}#${round}`;
const entryKey = (ref: JobRef): Key => ({ pk: "INBOX", sk: nameOf(ref) });
const activeKey = (ref: JobRef): Key => ({ pk: "ACTIVE", sk: nameOf(ref) });

type Marks = Pick<
  JobEntry,
  "orphaned" | "backlog" | "backlogWait" | "isolated" | "unreadableTask" | "cancelled"
>;

/**
 * Each round of a job has an entry from its submission until its end. There may be very many, so nothing reads them
 * all at once. Those that are not in a backlog are also listed as active.
 */
export class JobEntries {
  constructor(private readonly table: Table) {}

  async add({
    round,
    ...entry
  }: Pick<JobEntry, "job" | "round" | "executionArn" | "since" | "user" | "class">): Promise<void> {
    const ref = { job: entry.job, round };
    await this.table.update(entryKey(ref), { set: Object.entries({ ...entry, generation: round }) });
    await this.activate(ref);
  }

  async remove(ref: JobRef): Promise<void> {
    await this.deactivate(ref);
    await this.table.delete(entryKey(ref));
  }

  /** Removes the entry of a call that died before it stored its job, unless another call has written it since. */
  async removeUnstored(entry: JobEntry): Promise<void> {
    if (await this.table.delete(entryKey(entry), [unchanged("since", entry.since)]))
      await this.deactivate(entry);
  }

  /** Returns those that exist, in any order. */
  async getMany(refs: JobRef[]): Promise<JobEntry[]> {
    const keys = new Map(refs.map((ref) => [nameOf(ref), entryKey(ref)]));
    return (await this.table.getMany([...keys.values()])).map(toEntry);
  }

  async ofJob(job: string): Promise<JobEntry[]> {
    return (await this.table.query({ pk: "INBOX", prefix: `JOB#${job}#` })).map(toEntry);
  }

  /** Returns the entries that follow the given one, in the order of their jobs' ids. */
  async page(limit: number, after?: JobRef): Promise<JobEntry[]> {
    const query = { pk: "INBOX", prefix: "JOB#", limit, after: after && nameOf(after) };
    return (await this.table.query(query)).map(toEntry);
  }

  async active(): Promise<JobRef[]> {
    const items = await this.table.query({ pk: "ACTIVE" });
    return items.map(({ job, round }) => ({ job: String(job), round: Number(round) }));
  }

  async activate({ job, round }: JobRef): Promise<void> {
    await this.table.put({ ...activeKey({ job, round }), job, round });
  }

  async deactivate(ref: JobRef): Promise<void> {
    await this.table.delete(activeKey(ref));
  }

  async saveToken(ref: JobRef, { token, tries }: Token): Promise<void> {
    await this.table.update(entryKey(ref), {
      set: Object.entries({ token, tries }),
      when: [EXISTS, { path: "tries", atMost: tries }],
    });
  }

  async dropToken(entry: JobEntry): Promise<void> {
    await this.table.update(entryKey(entry), { remove: ["token"], when: [unchanged("token", entry.token)] });
  }

  /** A mark that is given as undefined is removed. */
  async mark(ref: JobRef, marks: Marks): Promise<void> {
    await this.table.update(entryKey(ref), { ...assign(marks), when: [EXISTS] });
  }
}

function toEntry({ pk, sk, format, tries, generation, ...entry }: Item): JobEntry {
  return { ...entry, round: generation } as JobEntry;
}
