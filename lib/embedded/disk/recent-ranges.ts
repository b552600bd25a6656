import { LRUCache } from "lru-cache";
import type { Range } from "./database.js";

const MAX_RANGES = 8;
const MAX_CHARACTERS = 4_000_000;

interface CachedRange {
  range: Range;
  /** A key that was deleted while the range was being read has no value. */
  entries: Map<string, string | undefined>;
  whole: boolean;
}

/**
 * Keeps the ranges that were last read whole in memory, and up to date. LevelDB steps over every overwritten
 * and deleted entry in a range, so a queue that is read from disk grows slower with all that has passed through it.
 */
export class RecentRanges {
  private readonly copies = new LRUCache<string, CachedRange>({ max: MAX_RANGES });

  constructor(private readonly read: (range: Range) => AsyncIterable<[key: string, value: string]>) {}

  changed(key: string, value: string | undefined): void {
    for (const { range, entries, whole } of this.copies.values()) {
      if (!contains(range, key)) continue;
      if (value === undefined && whole) entries.delete(key);
      else entries.set(key, value);
    }
  }

  async *values(range: Range): AsyncGenerator<string> {
    const name = JSON.stringify(range);
    const known = this.copies.get(name);
    if (known?.whole) {
      const keys = [...known.entries.keys()].sort();
      yield* (range.reverse ? keys.reverse() : keys).flatMap((key) => known.entries.get(key) ?? []);
      return;
    }

    const copy: CachedRange = { range, entries: new Map(), whole: false };
    // dynalite passes -1 to mean that there is no limit.
    if ((range.limit ?? -1) < 0) this.copies.set(name, copy);
    let characters = 0;
    try {
      for await (const [key, value] of this.read(range)) {
        characters += value.length;
        if (characters <= MAX_CHARACTERS && !copy.entries.has(key)) copy.entries.set(key, value);
        yield value;
      }
      copy.whole = characters <= MAX_CHARACTERS;
    } finally {
      if (!copy.whole && this.copies.peek(name) === copy) this.copies.delete(name);
    }
  }
}

/** dynalite's keys are ASCII, so text compares as LevelDB's bytes do. */
function contains({ gt, gte, lt, lte }: Range, key: string): boolean {
  return (
    (gt === undefined ? key >= (gte ?? "") : key > gt) &&
    (lte === undefined ? key < (lt ?? "\u{10ffff}") : key <= lte)
  );
}
