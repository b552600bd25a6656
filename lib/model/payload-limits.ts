import { byteLength } from "./input-limits.js";
import { MIB } from "./units.js";

/** Lambda takes and returns at most 6 MiB. The margin is for the headers and the rest of the envelope. */
export const MAX_BODY_BYTES = 6 * MIB - 32 * 1024;

/** A body is a string inside Lambda's own JSON, so its quotes and backslashes are escaped a second time. */
export function escapedBytes(json: string): number {
  return byteLength(JSON.stringify(json)) - '""'.length;
}

/** Returns how much of `MAX_BODY_BYTES` a value takes, with the comma that follows it in a list. */
export function bodyBytes(value: unknown): number {
  return escapedBytes(JSON.stringify(value)) + 1;
}

/** Returns how many entries, from the first on, fit in that many bytes of a body. */
export function countWithin(entries: readonly unknown[], maxBytes: number): { count: number; bytes: number } {
  let bytes = 0;
  for (const [count, entry] of entries.entries()) {
    const own = bodyBytes(entry);
    if (bytes + own > maxBytes) return { count, bytes };
    bytes += own;
  }
  return { count: entries.length, bytes };
}

export function shorten(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  // The cut must not leave half of a surrogate pair.
  return `${text.slice(0, maxLength - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}
