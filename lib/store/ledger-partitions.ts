import { crc32 } from "node:zlib";
import pMap from "p-map";
import { newVersion } from "./documents.js";
import { FORMAT, type Item, type Key, type Table } from "./table.js";

/** A task costs about 25 write units on a node of 64 slots, and a partition takes 1,000 a second. */
const PARTITIONS = 64;
/** This partition lists the others that are in use. In format 1 it held the ledgers themselves. */
const DIRECTORY = "LEDGERS";
const STUB_SECONDS = 86_400;
const AT_ONCE = { concurrency: 16 };

const keyOf = (name: string): Key => ({ pk: `${DIRECTORY}#${crc32(name) % PARTITIONS}`, sk: name });
const isLedger = ({ bookings }: Item): boolean => bookings !== undefined;

/** Spreads the ledgers over partitions, and moves those of format 1 there. */
export class LedgerPartitions {
  private readonly listed = new Set<string>();
  private moved?: Promise<void>;

  constructor(
    private readonly table: Table,
    private readonly now: () => number,
  ) {}

  /** Returns every ledger's item, by name. It writes nothing, so it reads a ledger of format 1 where it is. */
  async all(): Promise<Item[]> {
    const directory = await this.table.query({ pk: DIRECTORY });
    const partitions = directory.flatMap(({ partition }) => (partition ? [String(partition)] : []));
    const items = (await pMap(partitions, (pk) => this.table.query({ pk }), AT_ONCE)).flat();
    const byName = new Map([...directory.filter(isLedger), ...items].map((item) => [item.sk, item]));
    return [...byName.values()].sort((a, b) => (a.sk < b.sk ? -1 : 1));
  }

  /** The first call waits until no ledger of format 1 is left. */
  async keyOf(name: string): Promise<Key> {
    this.moved ??= this.moveAll().catch((error: unknown) => {
      this.moved = undefined;
      throw error;
    });
    await this.moved;
    return keyOf(name);
  }

  /** Lists the ledger's partition in the directory, and returns the key for a write that may create the ledger. */
  async keyOfNew(name: string): Promise<Key> {
    return this.list(await this.keyOf(name));
  }

  private async list(key: Key): Promise<Key> {
    // No node's name has a tilde, so this key cannot clash with a ledger of format 1.
    if (!this.listed.has(key.pk))
      await this.table.put({ pk: DIRECTORY, sk: `~${key.pk}`, partition: key.pk });
    this.listed.add(key.pk);
    return key;
  }

  private async moveAll(): Promise<void> {
    const old = (await this.table.query({ pk: DIRECTORY })).filter(isLedger);
    await pMap(old, ({ sk }) => this.move({ pk: DIRECTORY, sk }), AT_ONCE);
  }

  /**
   * Functions of the earlier release may still be running during a deploy. They refuse an item of a newer format, so
   * the old item is given that format before it is copied, and a stub takes its place for a day.
   */
  private async move(old: Key): Promise<void> {
    const item = await this.table.updateAndGet(old, {
      set: Object.entries({ format: FORMAT, version: newVersion() }),
      when: [{ path: "bookings", exists: true }],
    });
    if (!item) return;
    await this.table.put({ ...item, ...(await this.list(keyOf(old.sk))) }, [{ path: "pk", exists: false }]);
    await this.table.put({ ...old, expiresAt: Math.floor(this.now() / 1000) + STUB_SECONDS });
  }
}
