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
