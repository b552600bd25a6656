import { newVersion } from "./documents.js";
import { type Key, type Table, unchanged } from "./table.js";

const KEY: Key = { pk: "DISPATCHER", sk: "LEASE" };

const HELD = ["holder", "until"];
const DIRTY = ["dirtiedBy", "dirtiedAt"];
/** The first to ask invokes the dispatcher, and the others trust it to for this long. */
const ARRIVES_WITHIN_MS = 500;

/** Keeps the dispatcher to one at a time, and loses no call to wake it. */
export class Lease {
  constructor(private readonly table: Table) {}

  /** Asks for another pass, and says whether the caller must invoke a dispatcher to make it. */
  async markDirty(now: number): Promise<{ mustInvoke: boolean }> {
    const caller = newVersion();
    const item = await this.table.updateAndGet(KEY, {
      setIfAbsent: Object.entries({ dirtiedBy: caller, dirtiedAt: now }),
    });
    const held = Number(item?.until ?? 0) > now;
    const onItsWay = item?.dirtiedBy !== caller && now - Number(item?.dirtiedAt) < ARRIVES_WITHIN_MS;
    return { mustInvoke: !held && !onItsWay };
  }

  /** `holder` is new each time, so that a write whose reply was lost is still known for one's own. */
  async take(holder: string, now: number, until: number): Promise<boolean> {
    const set = Object.entries({ holder, until });
    if (await this.table.update(KEY, { set, remove: DIRTY, when: [{ path: "until", atMost: now }] }))
      return true;
    return (await this.table.get(KEY))?.holder === holder;
  }

  /** Comes before each pass but the first. Says whether the lease is still held. */
  markClean(holder: string): Promise<boolean> {
    return this.table.update(KEY, { remove: DIRTY, when: [unchanged("holder", holder)] });
  }

  /** Fails while another pass has been asked for. */
  releaseIfClean(holder: string): Promise<boolean> {
    const when = [unchanged("holder", holder), unchanged("dirtiedBy", undefined)];
    return this.table.update(KEY, { remove: HELD, when });
  }

  /** The holder sees to it that another dispatcher follows. */
  async release(holder: string): Promise<void> {
    await this.table.update(KEY, { remove: [...HELD, ...DIRTY], when: [unchanged("holder", holder)] });
  }

  /** For a host that knows the holder to be dead. */
  async break(): Promise<void> {
    await this.table.delete(KEY);
  }
}
