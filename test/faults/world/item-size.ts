import type { Item } from "../../../lib/store/table.js";

export const MAX_ITEM_BYTES = 400 * 1024;

/** A stored value is never changed in place, so each is measured once. */
const known = new WeakMap<object, number>();

/** Returns the size by which DynamoDB bills and limits an item. An item that is absent has none. */
export function itemBytes(item: Item | undefined): number {
  return item ? attributeBytes(item, 0) : 0;
}

function attributeBytes(parent: object, overhead: number): number {
  let bytes = known.get(parent);
  if (bytes !== undefined) return bytes;
  bytes = 0;
  for (const [name, value] of Object.entries(parent)) {
    if (value !== undefined)
      bytes += overhead + (Array.isArray(parent) ? 0 : name.length) + valueBytes(value);
  }
  known.set(parent, bytes);
  return bytes;
}

function valueBytes(value: unknown): number {
  if (typeof value === "string") return Buffer.byteLength(value);
  if (typeof value === "number") return 1 + Math.ceil(String(value).length / 2);
  if (value instanceof Uint8Array) return value.length;
  // A map or a list costs three bytes, and one more for each of its members.
  return typeof value === "object" && value !== null ? 3 + attributeBytes(value, 1) : 1;
}
