import { newVersion } from "./documents.js";
import type { Retention } from "./retention.js";
import { type Table, unchanged } from "./table.js";

/** A lock outlasts the function that took it, which may run for a minute. */
const HELD_MS = 65_000;

/** Makes calls go one at a time through a check that spans several items. */
export class Locks {
  constructor(
    private readonly table: Table,
    private readonly retention: Retention,
  ) {}

  /** Returns the function that gives the lock back, or undefined if another call holds it. */
  async take(name: string, now: number): Promise<(() => Promise<unknown>) | undefined> {
    const key = { pk: `LOCK#${name}`, sk: "LOCK" };
    const holder = newVersion();
    const item = { ...key, holder, until: now + HELD_MS, expiresAt: this.retention.fromNow() };
    const isTaken =
      (await this.table.put(item, [{ path: "until", atMost: now }])) ||
      (await this.table.get(key))?.holder === holder;
    return isTaken
      ? (): Promise<unknown> => this.table.delete(key, [unchanged("holder", holder)])
      : undefined;
  }
}
