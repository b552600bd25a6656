/** Every item carries the number of its format. An older format is read, and a newer one is refused. */
export const FORMAT = 2;

export interface Key {
  pk: string;
  sk: string;
}

export type Item = Key & Record<string, unknown>;

/** An attribute's name, or the names that lead to a nested one. */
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
  /** All must hold. */
  when?: Condition[];
}

export interface Query {
  pk: string;
  /** At most one of `prefix` and `between`. */
  prefix?: string;
  between?: [string, string];
  after?: string;
  descending?: boolean;
  /** Without one, every page is read. */
  limit?: number;
}

/**
 * All that the store asks of DynamoDB: consistent reads, and writes to one item each. A write whose
 * condition fails says so in its result, since losing a race is ordinary.
 */
export interface Table {
  get(key: Key): Promise<Item | undefined>;
  /** Those that exist, in any order. */
  getMany(keys: Key[]): Promise<Item[]>;
  query(query: Query): Promise<Item[]>;
  put(item: Item, when?: Condition[]): Promise<boolean>;
  update(key: Key, update: Update): Promise<boolean>;
  /** Like `update`, for callers that need the item as it then is. */
  updateAndGet(key: Key, update: Update): Promise<Item | undefined>;
  delete(key: Key, when?: Condition[]): Promise<boolean>;
  deleteMany(keys: Key[]): Promise<void>;
}

export const EXISTS: Condition = { path: "pk", exists: true };

/** Holds while the attribute is as it was read. */
export function unchanged(path: AttributePath, value: string | number | undefined): Condition {
  return value === undefined ? { path, exists: false } : { path, equals: value };
}

/** Sets what has a value, and removes what has none. */
export function assign(values: Record<string, unknown>): Update {
  const entries = Object.entries(values);
  return {
    set: entries.filter(([, value]) => value !== undefined),
    remove: entries.filter(([, value]) => value === undefined).map(([name]) => name),
  };
}
