/** Every item carries the number of its format. An older format is read, and a newer one is refused. */
export const FORMAT = 2;

export interface Key {
  pk: string;
  sk: string;
}

export type Item = Key & Record<string, unknown>;

/** A path is an attribute's name, or the names that lead to a nested attribute. */
export type AttributePath = string | readonly string[];

/** `atMost` also holds where the attribute is absent. */
export type Condition = { path: AttributePath } & (
  | { exists: boolean }
  | { equals: string | number }
  | { atMost: number }
);

export interface Update {
  set?: (readonly [AttributePath, unknown])[];
  setIfAbsent?: (readonly [AttributePath, unknown])[];
  remove?: AttributePath[];
  /** The update is made only if all of these conditions hold. */
  when?: Condition[];
}

export interface Query {
  pk: string;
  /** A query gives at most one of `prefix` and `between`. */
  prefix?: string;
  between?: [string, string];
  after?: string;
  descending?: boolean;
  /** If there is no limit, every page is read. */
  limit?: number;
}

/**
 * This is all that the store asks of DynamoDB: consistent reads, and writes to one item each. A write whose
 * condition fails says so in its result and does not throw, because losing a race is ordinary.
 */
export interface Table {
  get(key: Key): Promise<Item | undefined>;
  /** Returns the items that exist, in any order. */
  getMany(keys: Key[]): Promise<Item[]>;
  query(query: Query): Promise<Item[]>;
  put(item: Item, when?: Condition[]): Promise<boolean>;
  update(key: Key, update: Update): Promise<boolean>;
  /** Works like `update`, and returns the updated item. */
  updateAndGet(key: Key, update: Update): Promise<Item | undefined>;
  delete(key: Key, when?: Condition[]): Promise<boolean>;
  deleteMany(keys: Key[]): Promise<void>;
}

export const EXISTS: Condition = { path: "pk", exists: true };

/** Returns a condition that holds while the attribute is as it was read. */
export function unchanged(path: AttributePath, value: string | number | undefined): Condition {
  return value === undefined ? { path, exists: false } : { path, equals: value };
}

/** Returns an update that sets the attributes that have a value, and removes those that are undefined. */
export function assign(values: Record<string, unknown>): Update {
  const entries = Object.entries(values);
  return {
    set: entries.filter(([, value]) => value !== undefined),
    remove: entries.filter(([, value]) => value === undefined).map(([name]) => name),
  };
}
