import type { Job } from "../model/stored-job.js";
import type { Retention } from "./retention.js";
import { type Item, type Key, type Table, unchanged } from "./table.js";

/** Names the job that a submission key was last used for. */
export interface KeyUse {
  id: string;
  /** It is false until the job has been stored. If it is true and the job is gone, the job has expired. */
  stored: boolean;
}

const keyOf = (keyDigest: string): Key => ({ pk: `KEY#${keyDigest}`, sk: "KEY" });

/**
 * Maps submission keys to job ids. An id cannot be derived from the key alone, because a job's tasks and the names of
 * its executions outlive the job, and a later job with the same id would inherit them.
 */
export class JobKeys {
  constructor(
    private readonly table: Table,
    private readonly retention: Retention,
  ) {}

  async get(keyDigest: string): Promise<KeyUse | undefined> {
    const item = await this.table.get(keyOf(keyDigest));
    return item && { id: String(item.id), stored: item.stored === true };
  }

  /** Gives the key to `id`, in place of any expired job. If a concurrent call came first, it returns that call's id. */
  async assign(keyDigest: string, id: string, expiredId: string | undefined): Promise<string> {
    const item = { ...keyOf(keyDigest), id, expiresAt: this.retention.fromNow() };
    if (await this.table.put(item, [unchanged("id", expiredId)])) return id;
    return (await this.get(keyDigest))?.id ?? this.assign(keyDigest, id, undefined);
  }
}

/** Returns the item that marks a job's key as used. It is written with the job's index entries, and expires with them. */
export function usedKeyItems({ keyDigest }: Job): Item[] {
  return keyDigest === undefined ? [] : [{ ...keyOf(keyDigest), stored: true }];
}
