import { crc32 } from "node:zlib";
import { attemptId, taskId } from "../model/execution.js";
import type { Backoff, Notice, Waiter } from "../model/inbox.js";
import type { TaskOutcome } from "../model/progress.js";
import { stepSpelling } from "../model/steps.js";
import { deserialize, serialize } from "./documents.js";
import { EXISTS, type Item, type Key, type Table } from "./table.js";

/**
 * A task costs about four write units in notices and four in waiters, and a partition takes 1,000 a second. Every
 * cycle queries each partition of notices, so there are only as many partitions as 1,000 tasks a second need.
 */
const PARTITIONS = [0, 1, 2, 3];
/** A cycle takes in this many from each partition, and leaves the rest to the next. */
const NOTICES_PER_READ = 250;
/** Format 1 kept outcomes, backoffs and waiters in this range of one partition. They are used where they are. */
const FORMAT_1 = { pk: "INBOX", between: ["OUTCOME#", "WAITER#~"] as [string, string] };

const waitingKey = (name: string): Key => ({ pk: `WAITING#${crc32(name) % PARTITIONS.length}`, sk: name });

const heldPartition = (job: string): string => `HELD#${job}`;

/** Waiters and backoffs are indexed by their names, and notices by their ids. */
export interface InboxContent {
  notices: Map<string, Notice>;
  waiters: Map<string, Waiter>;
  backoffs: Map<string, Backoff>;
}

type Entry = Notice | Waiter | Backoff;

/** Holds what the dispatcher has been told and has not yet dealt with. */
export class Inbox {
  private readonly keys = new WeakMap<Entry, Key>();

  constructor(private readonly table: Table) {}

  /** `random` is a number between 0 and 1, which picks the partition and makes the key unique. */
  async notify(notice: Notice, now: number, random: number): Promise<void> {
    const pk = `NOTICES#${Math.floor(random * PARTITIONS.length)}`;
    await this.table.put({ pk, sk: `NOTICE#${now}#${random}`, data: serialize(notice) });
  }

  /** Returns the oldest notices, and whether there may be more. */
  async notices(): Promise<InboxContent & { more: boolean }> {
    const pages = await Promise.all(
      PARTITIONS.map((at) => this.table.query({ pk: `NOTICES#${at}`, limit: NOTICES_PER_READ })),
    );
    return { ...this.contentOf(pages.flat()), more: pages.some(({ length }) => length === NOTICES_PER_READ) };
  }

  async allWaiting(): Promise<InboxContent> {
    const queries = [...PARTITIONS.map((at) => ({ pk: `WAITING#${at}` })), FORMAT_1];
    return this.contentOf((await Promise.all(queries.map((query) => this.table.query(query)))).flat());
  }

  async waiting(names: string[]): Promise<InboxContent> {
    return this.contentOf(await this.table.getMany([...new Set(names)].map(waitingKey)));
  }

  /**
   * Returns the waiter's name. Each try of AwaitCapacity has its own item, so deleting an answered waiter cannot
   * delete a newer token. For the same reason, each move of a waiter gives its name a random `suffix`.
   */
  async addWaiter(waiter: Waiter, suffix?: number): Promise<string> {
    const item = itemOf(waiter, suffix);
    await this.table.put(item);
    return item.sk;
  }

  /** Copies a waiter to its job's own partition, which no cycle reads. */
  async addHeldWaiter(waiter: Waiter, suffix: number): Promise<void> {
    await this.table.put({ ...itemOf(waiter, suffix), pk: heldPartition(waiter.job) });
  }

  async heldWaiters(job: string): Promise<Waiter[]> {
    return [...this.contentOf(await this.table.query({ pk: heldPartition(job) })).waiters.values()];
  }

  /** Returns the backoff's name. */
  async addBackoff(backoff: Backoff): Promise<string> {
    const name = `REST#${taskId(backoff)}#${backoff.until}`;
    await this.table.put({ ...waitingKey(name), data: serialize(backoff) });
    return name;
  }

  /** Records the node on the waiter, both in the table and in memory. */
  async nominateNode(waiter: Waiter, node: string): Promise<void> {
    await this.table.update(this.keyOf(waiter), { set: [["roomOn", node]], when: [EXISTS] });
    waiter.nominatedNode = node;
  }

  /** Returns the names and ids of what it has removed. */
  async remove(entries: Entry[]): Promise<string[]> {
    const keys = [...new Set(entries)].map((entry) => this.keyOf(entry));
    await this.table.deleteMany(keys);
    return keys.map(({ sk }) => sk);
  }

  private keyOf(entry: Entry): Key {
    const key = this.keys.get(entry);
    if (!key) throw new Error("the entry was not read from the inbox");
    return key;
  }

  private contentOf(items: Item[]): InboxContent {
    const all = <Value extends Entry>(kind: string, read: (item: Item) => Value): [string, Value][] =>
      items
        .filter(({ sk }) => sk.startsWith(kind))
        .map((item) => {
          const entry = read(item);
          this.keys.set(entry, { pk: item.pk, sk: item.sk });
          return [item.sk, entry];
        });
    return {
      notices: new Map([
        ...all("NOTICE#", ({ data }) => deserialize<Notice>(data)),
        ...all("OUTCOME#", ({ data }): Notice => ({ outcome: deserialize<TaskOutcome>(data) })),
      ]),
      waiters: new Map(
        all("WAITER#", ({ data, token, roomOn }) => ({
          ...stepSpelling.read(deserialize<Waiter>(data)),
          token: String(token),
          nominatedNode: roomOn as string | undefined,
        })),
      ),
      backoffs: new Map(all("REST#", ({ data }) => deserialize<Backoff>(data))),
    };
  }
}

function itemOf({ token, ...waiter }: Waiter, suffix: number | undefined): Item {
  const name = `WAITER#${attemptId(waiter)}#${waiter.tries}${suffix === undefined ? "" : `#${suffix}`}`;
  return { ...waitingKey(name), token, data: serialize(stepSpelling.write(waiter)) };
}
