import type { ClassicLevel } from "classic-level";

export interface Range {
  gt?: string;
  gte?: string;
  lt?: string;
  lte?: string;
  reverse?: boolean;
  limit?: number;
}

type Changes = Map<string, string | undefined>;

// Changes that nobody is waiting for are gathered for this long, so that many writes to one key cost only one.
const GATHER_MS = 20;

/**
 * The table, the executions and the queue share this one ordered log. A change is visible at once, and is
 * committed in order with its neighbours, so a crash leaves the state as it was at some earlier instant. Code
 * must await `committed` before it reports a change to anything outside this process.
 */
export class Database {
  /** Resolves when the disk has refused a read or a write. Nothing is committed after that. */
  readonly failed: Promise<Error>;
  private failure?: Error;
  private onFailure: (error: Error) => void = () => {};
  private gathering: Changes = new Map();
  private writing: Changes = new Map();
  private lastCommit: Promise<void> = Promise.resolve();
  private commitQueued = false;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly level: ClassicLevel,
    private readonly explain: (error: unknown) => Error,
  ) {
    this.failed = new Promise((resolve) => {
      this.onFailure = resolve;
    });
  }

  get(key: string): string | undefined {
    if (this.failure) throw this.failure;
    if (this.gathering.has(key)) return this.gathering.get(key);
    if (this.writing.has(key)) return this.writing.get(key);
    try {
      return this.level.getSync(key);
    } catch (error) {
      throw this.fail(error);
    }
  }

  put(key: string, value: string): void {
    this.change(key, value);
  }

  delete(key: string): void {
    this.change(key, undefined);
  }

  /**
   * Yields the entries under a prefix. The prefix is left off both the range's bounds and the keys that are
   * yielded.
   */
  async *entries(prefix: string, range: Range = {}): AsyncGenerator<[key: string, value: string]> {
    await this.committed();
    const { gt, gte = "", lt = "\u{10ffff}", lte, reverse, limit } = range;
    const iterator = this.level.iterator({
      ...(gt === undefined ? { gte: prefix + gte } : { gt: prefix + gt }),
      ...(lte === undefined ? { lt: prefix + lt } : { lte: prefix + lte }),
      reverse,
      limit,
    });
    try {
      for (let page = await iterator.nextv(256); page.length > 0; page = await iterator.nextv(256)) {
        for (const [key, value] of page) yield [key.slice(prefix.length), value];
      }
    } catch (error) {
      throw this.level.status === "open" ? this.fail(error) : error;
    } finally {
      await iterator.close();
    }
  }

  /** Resolves once every change made so far would survive the death of this process. */
  committed(): Promise<void> {
    if (this.gathering.size > 0 && !this.commitQueued) {
      this.commitQueued = true;
      this.lastCommit = this.lastCommit.then(() => this.commit());
    }
    return this.lastCommit;
  }

  async close(): Promise<void> {
    // Any failure has already been reported through `failed`, and to each caller whose change was lost.
    await this.committed().catch(() => {});
    await this.level.close();
  }

  private change(key: string, value: string | undefined): void {
    if (this.failure) throw this.failure;
    this.gathering.set(key, value);
    this.timer ??= setTimeout(() => this.committed().catch(() => {}), GATHER_MS).unref();
  }

  private async commit(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.commitQueued = false;
    this.writing = this.gathering;
    this.gathering = new Map();
    try {
      const batch = this.level.batch();
      for (const [key, value] of this.writing) {
        if (value === undefined) batch.del(key);
        else batch.put(key, value);
      }
      await batch.write();
      this.writing = new Map();
    } catch (error) {
      throw this.fail(error);
    }
  }

  private fail(error: unknown): Error {
    this.failure ??= this.explain(error);
    this.onFailure(this.failure);
    return this.failure;
  }
}

/** Formats a whole number as part of a key, so that keys sort as the numbers do. */
export function sortable(value: number): string {
  return String(value).padStart(14, "0");
}
