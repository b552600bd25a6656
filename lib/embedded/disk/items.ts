import { type Database, type Range, sortable } from "./database.js";
import { RecentRanges } from "./recent-ranges.js";

/** This is an item in DynamoDB's wire format. */
export type Item = Record<string, { N?: string } | undefined>;

// Expiry is indexed by the hour, so that an item whose time to live keeps moving leaves few stale entries behind.
const HOUR_SECONDS = 3600;

/** Stores one table's items on disk, with an index of when they expire so that nothing has to scan for them. */
export class StoredItems {
  private readonly itemPrefix: string;
  private readonly expiryPrefix: string;
  private readonly ranges = new RecentRanges((range) => this.database.entries(this.itemPrefix, range));

  constructor(
    private readonly database: Database,
    tableName: string,
    private readonly ttlAttribute: string | undefined,
  ) {
    this.itemPrefix = `item ${tableName} `;
    this.expiryPrefix = `expiry ${tableName} `;
  }

  get(key: string): Item | undefined {
    const stored = this.database.get(this.itemPrefix + key);
    return stored === undefined ? undefined : JSON.parse(stored);
  }

  put(key: string, item: Item): void {
    const text = JSON.stringify(item);
    this.database.put(this.itemPrefix + key, text);
    this.ranges.changed(key, text);
    const expiryKey = this.expiryKeyOf(key, item);
    if (expiryKey) this.database.put(this.expiryPrefix + expiryKey, key);
  }

  delete(key: string): void {
    this.database.delete(this.itemPrefix + key);
    this.ranges.changed(key, undefined);
  }

  async *values(range: Range): AsyncGenerator<Item> {
    for await (const value of this.ranges.values(range)) yield JSON.parse(value);
  }

  /** Removes the items that expired in an hour that is over, and yields after each one. */
  async *expire(now: number): AsyncGenerator<void> {
    const range = { lt: sortable(Math.floor(now / 1000 / HOUR_SECONDS)) };
    for await (const [expiryKey, key] of this.database.entries(this.expiryPrefix, range)) {
      const item = this.get(key);
      if (item && this.expiryKeyOf(key, item) === expiryKey) this.delete(key);
      this.database.delete(this.expiryPrefix + expiryKey);
      yield;
    }
  }

  private expiryKeyOf(key: string, item: Item): string | undefined {
    const seconds = Number(this.ttlAttribute && item[this.ttlAttribute]?.N);
    const isTime = seconds > 0 && seconds <= Number.MAX_SAFE_INTEGER;
    return isTime ? `${sortable(Math.floor(seconds / HOUR_SECONDS))} ${key}` : undefined;
  }
}
