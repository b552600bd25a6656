import pMap from "p-map";
import type { Condition, Item, Key, Query, Table, Update } from "../../../lib/store/table.js";
import { identify } from "../layout.js";
import type { Instance } from "./instance.js";
import { itemBytes } from "./item-size.js";
import type { MemoryTable } from "./memory-table.js";
import type { World } from "./world.js";

const PAGE_BYTES = 1024 * 1024;
const BATCH = { gets: 100, writes: 25, atOnce: 4 };

/** An instance reaches the table through calls that are paged, batched and billed as DynamoDB's are. */
export class RemoteTable implements Table {
  constructor(
    private readonly world: World,
    private readonly instance: Instance,
  ) {}

  get(key: Key) {
    return this.call("get", [key], (table) => table.get(key));
  }

  async getMany(keys: Key[]) {
    const read = (some: Key[]) => this.call("getMany", some, (table) => table.getMany(some));
    return (await this.inBatches(keys, BATCH.gets, read)).flat();
  }

  /** Only one item at a time is atomic, so others may write between two pages. */
  async query(query: Query) {
    const { pk, limit = Infinity } = query;
    const { world, instance } = this;
    const found: Item[] = [];
    let most = query.limit === undefined && this.tears() ? world.random.between(1, 6) : limit;
    for (;;) {
      const page = { ...query, limit: most, after: found.at(-1)?.sk ?? query.after };
      world.storeOperations++;
      const { items, bytes } = await instance.call(`query ${pk} `, "read", async () => {
        const result = world.table.page(page, PAGE_BYTES);
        world.meter?.bill(instance.handler, "read", pk, result.bytes);
        return result;
      });
      for (const item of items) found.push(item);
      if (found.length === limit || (items.length < most && bytes < PAGE_BYTES)) return found;
      most = limit - found.length;
    }
  }

  put(item: Item, when?: Condition[]) {
    return this.call("put", [item], (table) => table.put(item, when));
  }

  update(key: Key, update: Update) {
    return this.call("update", [key], (table) => table.update(key, update));
  }

  updateAndGet(key: Key, update: Update) {
    return this.call("update", [key], (table) => table.updateAndGet(key, update));
  }

  delete(key: Key, when?: Condition[]) {
    return this.call("delete", [key], (table) => table.delete(key, when));
  }

  async deleteMany(keys: Key[]) {
    const remove = (some: Key[]) => this.call("deleteMany", some, (table) => table.deleteMany(some));
    await this.inBatches(keys, BATCH.writes, remove);
  }

  private tears(): boolean {
    return this.world.faults.inject(this.instance.name, ["torn batch"]) !== undefined;
  }

  private inBatches<Result>(keys: Key[], most: number, send: (batch: Key[]) => Promise<Result>) {
    const isTorn = keys.length > 1 && this.tears();
    const size = isTorn ? Math.min(most, Math.ceil(keys.length / 8)) : most;
    const batches = Array.from({ length: Math.ceil(keys.length / size) }, (_, at) =>
      keys.slice(at * size, (at + 1) * size),
    );
    return batches.length > BATCH.atOnce
      ? pMap(batches, send, { concurrency: BATCH.atOnce })
      : Promise.all(batches.map(send));
  }

  private call<Result>(name: string, keys: Key[], act: (table: MemoryTable) => Promise<Result>) {
    const { world, instance } = this;
    const kind = name.startsWith("get") ? "read" : "write";
    world.storeOperations += keys.length;
    return instance.call(`${name} <${identify(keys[0]!).kind}> ${keys[0]!.pk} ${keys[0]!.sk}`, kind, () => {
      const { table, meter } = world;
      if (!meter) return act(table);
      // A write is billed by the larger of the item before and after, even if its condition fails.
      const before = keys.map((key) =>
        Math.max(itemBytes(table.find(key)), name === "put" ? itemBytes(key as Item) : 0),
      );
      const result = act(table);
      for (const [at, key] of keys.entries())
        meter.bill(instance.handler, kind, key.pk, Math.max(before[at]!, itemBytes(table.find(key))));
      return result;
    });
  }
}
