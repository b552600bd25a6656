import type { LastRun, TaskResult } from "../model/reuse.js";
import { deserialize, serialize } from "./documents.js";
import type { Retention } from "./retention.js";
import type { Key, Table } from "./table.js";

/** A hit writes its entry again once the entry is this old, so that an entry in use never expires. */
const RENEW_AFTER_SECONDS = 30 * 86_400;

const resultKey = (key: string): Key => ({ pk: `CACHE#${key}`, sk: key });
const lastRunKey = (task: string): Key => ({ pk: `LAST-RUN#${task}`, sk: task });

/** Maps each task's key to its result. Its files are in the file store, and may be freed before the entry expires. */
export class Cache {
  constructor(
    private readonly table: Table,
    private readonly retention: Retention,
  ) {}

  async results(keys: string[]): Promise<Map<string, TaskResult & { isDue: boolean }>> {
    const renewBefore = this.retention.fromNow() - RENEW_AFTER_SECONDS;
    const items = await this.table.getMany([...new Set(keys)].map(resultKey));
    return new Map(
      items.map(({ sk, data, expiresAt }) => [
        sk,
        { ...deserialize<TaskResult>(data), isDue: Number(expiresAt) < renewBefore },
      ]),
    );
  }

  async putResult(key: string, result: TaskResult): Promise<void> {
    await this.table.put({ ...resultKey(key), data: serialize(result), expiresAt: this.retention.fromNow() });
  }

  /** `tasks` are the digests of the tasks' identities. */
  async lastRuns(tasks: string[]): Promise<Map<string, LastRun>> {
    const items = await this.table.getMany([...new Set(tasks)].map(lastRunKey));
    return new Map(items.map(({ sk, data }) => [sk, deserialize<LastRun>(data)]));
  }

  async putLastRun(task: string, run: LastRun): Promise<void> {
    await this.table.put({ ...lastRunKey(task), data: serialize(run), expiresAt: this.retention.fromNow() });
  }
}
