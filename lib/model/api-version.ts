import { z } from "zod";

/**
 * A client sends this header to say which version of the API it understands. A caller that sends none is taken to
 * understand version 1, whose lists of causes and reason codes are closed. From version 2 on, those lists are open.
 */
export const API_VERSION_HEADER = "drover-api-version";
export const API_VERSION = 2;
export const OPEN_LISTS_VERSION = 2;

/** Accepts any string, since a newer scheduler may send a value that the list lacks. The type names the known ones. */
export function openEnum<Value extends string>(known: z.ZodType<Value, Value>): z.ZodType<Value, Value> {
  return z.union([known, z.string()]) as z.ZodType<Value, Value>;
}

export function keysOf<Key extends string>(table: Record<Key, unknown>): Key[] {
  return Object.keys(table) as Key[];
}
