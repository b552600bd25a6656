import { createHash } from "node:crypto";
import type { Completion } from "../model/progress.js";
import type { Job } from "../model/stored-job.js";
import type { Item, Table } from "./table.js";

const BY_ID = "JOBS-BY-ID";
const BY_TIME = "JOBS";
/** The entries in this partition hold only an id, so a filter has to read their jobs. */
const FORMAT_1_BY_TIME = "JOBS-BY-TIME";
const ENTRIES_PER_LOOKUP = 10;

/** An entry repeats what lists are filtered by, so that only the jobs that match are read. */
export interface IndexEntry extends Partial<Pick<Job, "name" | "user" | "class">> {
  id: string;
  /** Entries sort by this key, which begins with the time of submission. */
  sk: string;
  /** It is absent until the job has ended. */
  state?: Completion["state"];
}

/** Without a name, this is the partition of all the user's jobs. */
function partitionOf(user: string, name?: string): string {
  return `JOBS-BY-NAME#${createHash("sha256")
    .update(JSON.stringify([user, name]))
    .digest("base64url")}`;
}

/** Returns the items by which a job is found. */
export function indexItems({
  id,
  name,
  user,
  class: className,
  submittedAt,
  ended,
  indexedByName,
}: Job): Item[] {
  const sk = `${new Date(submittedAt).toISOString()}#${id}`;
  const byTime = indexedByName
    ? [
        { pk: BY_TIME, sk, name, user, class: className, state: ended?.state },
        { pk: partitionOf(user), sk },
        { pk: partitionOf(user, name), sk },
      ]
    : [{ pk: FORMAT_1_BY_TIME, sk }];
  return [{ pk: BY_ID, sk: id }, ...byTime];
}

/** Finds jobs' ids. The entries are written by `Jobs`, and expire with their jobs. */
export class JobIndex {
  constructor(
    private readonly table: Table,
    private readonly now: () => number,
  ) {}

  async idsStartingWith(prefix: string, limit: number): Promise<string[]> {
    return (await this.table.query({ pk: BY_ID, prefix, limit })).map(({ sk }) => sk);
  }

  async newestFirst(limit: number, after?: string): Promise<IndexEntry[]> {
    const pages = await Promise.all([BY_TIME, FORMAT_1_BY_TIME].map((pk) => this.page(pk, limit, after)));
    return pages
      .flat()
      .sort((a, b) => (a.sk < b.sk ? 1 : -1))
      .slice(0, limit);
  }

  newestOfFormat1(limit: number, after?: string): Promise<IndexEntry[]> {
    return this.page(FORMAT_1_BY_TIME, limit, after);
  }

  /** Returns the id of the user's newest job, or of the newest with that name. It does not find jobs of format 1. */
  async newestOf(user: string, name?: string): Promise<string | undefined> {
    const isKept = ({ expiresAt = Infinity }: Item): boolean => Number(expiresAt) * 1000 > this.now();
    for (let after: string | undefined; ; ) {
      const query = { pk: partitionOf(user, name), descending: true, limit: ENTRIES_PER_LOOKUP, after };
      const entries = await this.table.query(query);
      const kept = entries.find(isKept);
      if (kept || entries.length < ENTRIES_PER_LOOKUP) return kept && String(kept.id);
      after = entries.at(-1)?.sk;
    }
  }

  private async page(pk: string, limit: number, after?: string): Promise<IndexEntry[]> {
    return (await this.table.query({ pk, descending: true, limit, after })) as (Item & IndexEntry)[];
  }
}
