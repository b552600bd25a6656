import type { Key } from "../../../lib/store/table.js";
import { DAY } from "./clock.js";
import type { World } from "./world.js";

/** DynamoDB deletes an expired item within a few days, and keeps no order among them. */
export const LATEST_DELETION_MS = 2 * DAY;
/** Step Functions forgets an execution so long after it has closed, and its name is then free again. */
export const EXECUTION_KEPT_MS = 90 * DAY;

/** Deletes items as DynamoDB's time to live does. */
export class Expiry {
  /** By key, this holds the expiry for which a deletion has been scheduled. */
  private readonly scheduled = new Map<string, unknown>();

  constructor(private readonly world: World) {}

  written({ pk, sk }: Key): void {
    const { table, clock, random, watcher } = this.world;
    const [key, name] = [{ pk, sk }, `${pk} ${sk}`];
    const expiresAt = table.find(key)?.expiresAt;
    if (typeof expiresAt !== "number" || this.scheduled.get(name) === expiresAt) return;
    this.scheduled.set(name, expiresAt);
    clock.after(expiresAt * 1000 - clock.now() + random.between(0, LATEST_DELETION_MS), () => {
      if (this.scheduled.get(name) === expiresAt) this.scheduled.delete(name);
      if (table.find(key)?.expiresAt !== expiresAt) return;
      this.world.met("expired item", name);
      watcher?.expiring(key);
      void table.delete(key);
    });
  }
}
