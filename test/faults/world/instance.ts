import type { HandlerName } from "../../../lib/model/environment.js";
import type { Condition, Item, Key, Query, Table, Update } from "../../../lib/store/table.js";
import { CALL_FAULTS, InjectedError } from "./fault-injector.js";
import type { World } from "./world.js";

const READ_FAULTS = ["throttled call", "dropped call", "delayed call"] as const;

/** One instance of a function, as the far end of its calls sees it. Once dead, it sends and hears nothing. */
export class Instance {
  isAlive = true;
  onDeath: (why: string) => void = () => {};

  constructor(
    private readonly world: World,
    readonly name: `${HandlerName}/${number}`,
  ) {}

  kill(why: string): void {
    this.isAlive = false;
    this.onDeath(why);
  }

  async call<Result>(request: string, kind: "read" | "write", act: () => Promise<Result>): Promise<Result> {
    const { clock, random, faults } = this.world;
    const what = `${this.name} ${request}`;
    const { fault, ms = 0 } = faults.inject(what, kind === "read" ? READ_FAULTS : CALL_FAULTS) ?? {};
    // A request that has left lands even if its sender dies meanwhile.
    const send = async (): Promise<Result> => {
      if (!this.isAlive) return silence();
      await clock.sleep(random.between(1, 12));
      this.world.note(what);
      return act();
    };

    if (fault === "delayed call" || fault === "dropped call") await clock.sleep(ms);
    if (fault === "throttled call") await clock.sleep(100);
    if (fault === "crash before a write") this.kill("it crashed");
    if (fault === "throttled call" || fault === "dropped call") return this.fail(fault);
    if (fault === "repeated call" || fault === "lost reply" || fault === "crash after a write") {
      await send().catch(() => {});
      if (fault === "crash after a write") this.kill("it crashed");
      await clock.sleep(ms);
      if (fault === "lost reply") return this.fail(fault);
    }
    const result = await send();
    return this.isAlive ? result : silence();
  }

  private fail(fault: string): Promise<never> {
    return this.isAlive ? Promise.reject(new InjectedError(fault)) : silence();
  }
}

function silence(): Promise<never> {
  return new Promise(() => {});
}

/** The table at the far end of an instance's calls. As in DynamoDB, only one item at a time is atomic. */
export class RemoteTable implements Table {
  constructor(
    private readonly world: World,
    private readonly instance: Instance,
  ) {}

  get(key: Key) {
    return this.call("get", key, (table) => table.get(key));
  }

  async getMany(keys: Key[]) {
    const read = (some: Key[]) => this.call("getMany", some[0]!, (table) => table.getMany(some), some.length);
    return (await Promise.all(this.batches(keys).map(read))).flat();
  }

  async query(query: Query) {
    const read = (page: Query) => this.call("query", { pk: query.pk, sk: "" }, (table) => table.query(page));
    if (query.limit !== undefined || !this.tears()) return read(query);
    const limit = this.world.random.between(1, 6);
    const first = await read({ ...query, limit });
    return first.length < limit ? first : [...first, ...(await read({ ...query, after: first.at(-1)?.sk }))];
  }

  put(item: Item, when?: Condition[]) {
    return this.call("put", item, (table) => table.put(item, when));
  }

  update(key: Key, update: Update) {
    return this.call("update", key, (table) => table.update(key, update));
  }

  updateAndGet(key: Key, update: Update) {
    return this.call("update", key, (table) => table.updateAndGet(key, update));
  }

  delete(key: Key, when?: Condition[]) {
    return this.call("delete", key, (table) => table.delete(key, when));
  }

  async deleteMany(keys: Key[]) {
    const remove = (some: Key[]) =>
      this.call("deleteMany", some[0]!, (table) => table.deleteMany(some), some.length);
    await Promise.all(this.batches(keys).map(remove));
  }

  private tears(): boolean {
    return this.world.faults.inject(this.instance.name, ["torn batch"]) !== undefined;
  }

  private batches(keys: Key[]): Key[][] {
    if (keys.length === 0) return [];
    return keys.length > 1 && this.tears() ? keys.map((key) => [key]) : [keys];
  }

  private call<Result>(name: string, { pk, sk }: Key, act: (table: Table) => Promise<Result>, keys = 1) {
    const kind = name.startsWith("get") || name === "query" ? "read" : "write";
    this.world.storeOperations += keys;
    return this.instance.call(`${name} ${pk} ${sk}`, kind, () => act(this.world.table));
  }
}
