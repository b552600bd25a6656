import { UnreadableError } from "../../../lib/model/errors.js";
import {
  type AttributePath,
  type Condition,
  FORMAT,
  type Item,
  type Key,
  type Query,
  type Table,
  type Update,
} from "../../../lib/store/table.js";
import { itemBytes, MAX_ITEM_BYTES } from "./item-size.js";

type Attributes = Record<string, unknown>;

interface Partition {
  /** The sort keys are kept in order, so that a query costs only what it returns. */
  keys: string[];
  items: Map<string, Item>;
}

/** This table is kept in memory. Each operation is whole before it returns, and no stored item is ever changed in place. */
export class MemoryTable implements Table {
  onWrite: (key: Key) => void = () => {};
  private readonly partitions = new Map<string, Partition>();

  async get(key: Key) {
    return readable(this.find(key));
  }

  async getMany(keys: Key[]) {
    return keys.flatMap((key) => readable(this.find(key)) ?? []);
  }

  async query(query: Query) {
    return this.page(query, Infinity).items;
  }

  /** Reads until the items pass `mostBytes`, as one call to DynamoDB does. */
  page({ pk, prefix = "", between, after, descending, limit = Infinity }: Query, mostBytes: number) {
    const { keys = [], items: stored } = this.partitions.get(pk) ?? {};
    const [least, most] = between ?? [prefix, `${prefix}\uffff`];
    let [from, to] = [sortedIndex(keys, least), sortedIndex(keys, `${most}\0`)];
    if (after !== undefined && descending) to = Math.min(to, sortedIndex(keys, after));
    if (after !== undefined && !descending) from = Math.max(from, sortedIndex(keys, `${after}\0`));

    const items: Item[] = [];
    let bytes = 0;
    while (from < to && items.length < limit && bytes < mostBytes) {
      items.push(readable(stored!.get(keys[descending ? --to : from++]!))!);
      bytes += itemBytes(items.at(-1));
    }
    return { items, bytes };
  }

  async put(item: Item, when: Condition[] = []) {
    if (!holds(this.find(item), when)) return false;
    const defined = Object.entries(item).filter(([, value]) => value !== undefined);
    this.write(item, { ...Object.fromEntries(defined), format: FORMAT });
    return true;
  }

  async update(key: Key, update: Update) {
    return this.change(key, update) !== undefined;
  }

  async updateAndGet(key: Key, update: Update) {
    return readable(this.change(key, update));
  }

  private change(key: Key, { set = [], setIfAbsent = [], remove = [], when = [] }: Update) {
    const before = this.find(key);
    if (!holds(before, when)) return undefined;
    const changes = [
      ...set,
      ...setIfAbsent.filter(([path]) => read(before, path) === undefined),
      ...remove.map((path) => [path, undefined] as const),
    ];
    let item: Attributes = before ?? { pk: key.pk, sk: key.sk, format: FORMAT };
    for (const [path, value] of changes) item = withValue(item, namesOf(path), value);
    this.write(key, item);
    return item as Item;
  }

  async delete(key: Key, when: Condition[] = []) {
    if (!holds(this.find(key), when)) return false;
    const partition = this.partitions.get(key.pk);
    if (!partition?.items.delete(key.sk)) return true;
    partition.keys.splice(sortedIndex(partition.keys, key.sk), 1);
    this.onWrite(key);
    return true;
  }

  async deleteMany(keys: Key[]) {
    await Promise.all(keys.map((key) => this.delete(key)));
  }

  all(): Item[] {
    return [...this.partitions.values()].flatMap(({ items }) => [...items.values()]);
  }

  /** Stores exactly this item, or none, as a hand or another program would. */
  overwrite(key: Key, item: Item | undefined): void {
    if (item) this.write(key, item);
    else void this.delete(key);
  }

  find({ pk, sk }: Key): Item | undefined {
    return this.partitions.get(pk)?.items.get(sk);
  }

  private write(key: Key, item: Attributes): void {
    if (itemBytes(item as Item) > MAX_ITEM_BYTES) {
      const message = `Item size has exceeded the maximum allowed size: ${key.pk} ${key.sk}`;
      throw Object.assign(new Error(message), {
        name: "ValidationException",
        $metadata: { httpStatusCode: 400 },
      });
    }
    const partition = this.partitions.get(key.pk) ?? { keys: [] as string[], items: new Map() };
    if (!partition.items.has(key.sk)) partition.keys.splice(sortedIndex(partition.keys, key.sk), 0, key.sk);
    partition.items.set(key.sk, item);
    this.partitions.set(key.pk, partition);
    this.onWrite(key);
  }
}

/** The real table refuses an item of a newer format as it reads it. */
function readable(item: Item | undefined): Item | undefined {
  if (Number(item?.format) > FORMAT)
    throw new UnreadableError(`the table holds data of format ${item?.format}`);
  return item;
}

/** Returns how many of the sorted keys come before this one. */
function sortedIndex(keys: string[], key: string): number {
  let [low, high] = [0, keys.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (keys[middle]! < key) low = middle + 1;
    else high = middle;
  }
  return low;
}

function namesOf(path: AttributePath): readonly string[] {
  return typeof path === "string" ? [path] : path;
}

function read(item: Item | undefined, path: AttributePath): unknown {
  return namesOf(path).reduce<unknown>((value, name) => (value as Attributes | undefined)?.[name], item);
}

function holds(item: Item | undefined, when: Condition[]): boolean {
  return when.every((condition) => {
    const value = read(item, condition.path);
    if ("exists" in condition) return (value !== undefined) === condition.exists;
    if ("equals" in condition) return value === condition.equals;
    return value === undefined || (typeof value === "number" && value <= condition.atMost);
  });
}

function withValue(parent: unknown, [name = "", ...rest]: readonly string[], value: unknown): Attributes {
  if (typeof parent !== "object" || parent === null) {
    throw new Error("The document path provided in the update expression is invalid for update");
  }
  const copy: Attributes = { ...parent };
  if (rest.length > 0) copy[name] = withValue(copy[name], rest, value);
  else if (value === undefined) delete copy[name];
  else copy[name] = value;
  return copy;
}
