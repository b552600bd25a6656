// These functions read LevelDB's files, but only as far as it takes to recognise a damaged one.
import { uncompress } from "snappyjs";

// A log is a series of blocks of fragments, each with a header: checksum (4 bytes), length (2) and type (1).
const BLOCK_BYTES = 32_768;
const HEADER_BYTES = 7;
const FRAGMENT = { whole: 1, last: 4 };
const FOOTER_BYTES = 48;
const TABLE_MAGIC = 0xdb4775248b80fb57n;
const SNAPPY = 1;

/**
 * This lists the fields of each kind of manifest entry, by its tag. `n` is a number, and `b` is bytes with a
 * length.
 */
const ENTRY_FIELDS = ["", "b", "n", "n", "n", "nb", "nn", "nnnbb", "", "n"];
const ENTRY = { log: 2, removedTable: 6, addedTable: 7 };

const CRC32C = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >>> 1) ^ 0x82f63b78 : crc >>> 1;
  return crc;
});

function checksum(file: Buffer, start: number, end: number): number {
  let crc = -1;
  for (let at = start; at < end; at++) crc = (CRC32C[(crc ^ (file[at] ?? 0)) & 0xff] ?? 0) ^ (crc >>> 8);
  crc = ~crc;
  // LevelDB stores the sum rotated and offset.
  return (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
}

/**
 * Returns a log's records, or undefined if one is damaged. A last record that is cut short is not damage,
 * because a crash or a full disk leaves an unacknowledged write like that.
 */
export function recordsOf(log: Buffer): Buffer[] | undefined {
  const records: Buffer[] = [];
  const fragments: Buffer[] = [];
  let at = 0;
  while (at + HEADER_BYTES <= log.length) {
    const leftInBlock = BLOCK_BYTES - (at % BLOCK_BYTES);
    if (leftInBlock < HEADER_BYTES) {
      at += leftInBlock;
      continue;
    }
    const size = HEADER_BYTES + log.readUInt16LE(at + 4);
    const type = log.readUInt8(at + 6);
    // After a power cut a file may end in zeros.
    if (type === 0) return log.subarray(at).every((byte) => byte === 0) ? records : undefined;
    if (type > FRAGMENT.last || size > leftInBlock) return undefined;
    if (at + size > log.length) break;
    if (checksum(log, at + 6, at + size) !== log.readUInt32LE(at)) return undefined;
    fragments.push(log.subarray(at + HEADER_BYTES, at + size));
    if (type === FRAGMENT.whole || type === FRAGMENT.last) records.push(Buffer.concat(fragments.splice(0)));
    at += size;
  }
  return records;
}

/** Returns the numbers of the database's files: the oldest log that is in use, and each table with its size. */
export function readManifest(manifest: Buffer): { log: number; tables: Map<number, number> } | undefined {
  const tables = new Map<number, number>();
  let log: number | undefined;
  for (const record of recordsOf(manifest) ?? []) {
    for (const cursor = new Cursor(record); !cursor.ended; ) {
      const tag = cursor.number();
      const [first, table = 0, size = 0] = [...(ENTRY_FIELDS[tag] ?? "")].map((field) =>
        field === "n" ? cursor.number() : cursor.skip(cursor.number()),
      );
      if (tag === ENTRY.log) log = first;
      if (tag === ENTRY.removedTable) tables.delete(table);
      if (tag === ENTRY.addedTable) tables.set(table, size);
    }
  }
  return log === undefined ? undefined : { log, tables };
}

/** A table's footer points to two indexes, and those point to every other block. */
export function isTableIntact(table: Buffer): boolean {
  try {
    const footer = new Cursor(table.subarray(-FOOTER_BYTES));
    for (const { data, isCompressed } of [blockAt(table, footer), blockAt(table, footer)]) {
      const index = isCompressed ? uncompress(data) : data;
      const restarts = index.readUInt32LE(index.length - 4);
      for (const entries = new Cursor(index.subarray(0, -4 * (restarts + 1))); !entries.ended; ) {
        const [_shared, keyBytes, _valueBytes] = [entries.number(), entries.number(), entries.number()];
        entries.skip(keyBytes);
        blockAt(table, entries);
      }
    }
    return table.readBigUInt64LE(table.length - 8) === TABLE_MAGIC;
  } catch (error) {
    if (error instanceof RangeError) return false;
    throw error;
  }
}

/** A block is followed by its compression (1 byte) and its checksum (4). */
function blockAt(table: Buffer, handle: Cursor): { data: Buffer; isCompressed: boolean } {
  const start = handle.number();
  const end = start + handle.number();
  if (table.readUInt32LE(end + 1) !== checksum(table, start, end + 1))
    throw new RangeError("No whole block is there.");
  return { data: table.subarray(start, end), isCompressed: table[end] === SNAPPY };
}

class Cursor {
  private at = 0;

  constructor(private readonly bytes: Buffer) {}

  get ended(): boolean {
    return this.at >= this.bytes.length;
  }

  /** Reads a varint, which has seven bits in each byte, with the lowest bits first. */
  number(): number {
    for (let value = 0, weight = 1; ; weight *= 128) {
      const byte = this.bytes.readUInt8(this.at++);
      value += (byte % 128) * weight;
      if (byte < 128) return value;
    }
  }

  skip(bytes: number): number {
    this.at += bytes;
    return bytes;
  }
}
