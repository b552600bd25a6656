import { randomBytes } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { UnreadableError } from "../model/errors.js";
import type { Codec } from "./spellings.js";
import { type Item, type Key, type Table, unchanged } from "./table.js";

/** Holds a value as it was read. The version is random, so a writer can tell its own write from another's. */
export interface Versioned<Value> {
  value: Value;
  version: string;
  /** The time in epoch seconds from which the item may be deleted. */
  expiresAt?: number;
}

/**
 * A write is billed by the kilobyte, so compressing a small value saves little. Values up to this size stay as
 * plain text, which can be read in the DynamoDB console.
 */
const PLAIN_CHARACTERS = 1800;
/** Each lost race means that another writer succeeded, so only a fault can cause this many in a row. */
const MAX_RACES = 50;

const AS_IS = { write: <Value>(value: Value): Value => value, read: <Value>(stored: Value): Value => stored };

export function newVersion(): string {
  return randomBytes(6).toString("base64url");
}

export function serialize(value: unknown): string | Uint8Array {
  const text = JSON.stringify(value);
  return text.length <= PLAIN_CHARACTERS ? text : deflateRawSync(text, { level: 3 });
}

/** Reads what `serialize` made. The table holds only what Drover wrote, so this fails only on damage. */
export function deserialize<Value>(data: unknown, codec: Pick<Codec<Value>, "read"> = AS_IS): Value {
  try {
    return codec.read(
      JSON.parse(typeof data === "string" ? data : inflateRawSync(data as Uint8Array).toString()),
    );
  } catch (error) {
    throw new UnreadableError(`its stored data is damaged (${(error as Error).message.slice(0, 200)})`);
  }
}

/**
 * Stores items that hold one JSON value each. An item is replaced whole, on condition that nobody else has replaced
 * it.
 */
export class Documents<Value> {
  constructor(
    private readonly table: Table,
    private readonly expiry: (value: Value) => number | undefined = () => undefined,
    private readonly codec: Codec<Value> = AS_IS,
  ) {}

  async read(key: Key): Promise<Versioned<Value> | undefined> {
    const item = await this.table.get(key);
    return item && this.versioned(item);
  }

  /** Returns those that exist, in any order. */
  async readMany(keys: Key[]): Promise<Versioned<Value>[]> {
    return (await this.table.getMany(keys)).map((item) => this.versioned(item));
  }

  /**
   * Returns undefined if another writer came first. A write that the SDK repeated after a lost reply counts as
   * made.
   */
  async write(key: Key, value: Value, replaces: string | undefined): Promise<Versioned<Value> | undefined> {
    const version = newVersion();
    const item = { ...key, version, data: serialize(this.codec.write(value)), expiresAt: this.expiry(value) };
    const isWritten =
      (await this.table.put(item, [unchanged("version", replaces)])) ||
      (await this.table.get(key))?.version === version;
    return isWritten ? { value, version } : undefined;
  }

  /**
   * Applies `change` to the newest value until the write succeeds, and returns what is then stored. If `change`
   * returns its argument, nothing is written. `likelyAbsent` saves the first read.
   */
  async change<Changed extends Value | undefined>(
    key: Key,
    change: (value: Value | undefined) => Changed | Promise<Changed>,
    likelyAbsent = false,
  ): Promise<Changed> {
    for (let races = 0; races < MAX_RACES; races++) {
      const guessed = likelyAbsent && races === 0;
      const stored = guessed ? undefined : await this.read(key);
      const value = await change(stored?.value);
      const isSame = value === undefined || value === stored?.value;
      if (isSame ? !guessed : await this.write(key, value, stored?.version)) return value;
    }
    throw new Error(`${key.pk} was changed by others ${MAX_RACES} times in a row`);
  }

  private versioned(item: Item): Versioned<Value> {
    const expiresAt = item.expiresAt as number | undefined;
    return { value: deserialize(item.data, this.codec), version: String(item.version), expiresAt };
  }
}
