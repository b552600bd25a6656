import { gzipSync } from "node:zlib";
import { InputError } from "../model/errors.js";
import { escapedBytes, MAX_BODY_BYTES } from "../model/payload-limits.js";
import type { Route } from "../model/route.js";
import type { Request } from "./http.js";

/** Puts a call's fields in the route's path, and the rest in its query or body. */
export function encode(
  { method, path, takesGzip }: Route,
  role: Route["role"],
  fields: Record<string, unknown>,
): Request {
  const rest = new Map(Object.entries(fields).filter(([, value]) => value !== undefined));
  const filled = `/${role}${path}`.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = String(rest.get(name) ?? "");
    // An empty or dotted segment would name another route.
    if (/^\.{0,2}$/.test(value)) throw new InputError(`"${value}" does not name a ${name}`);
    rest.delete(name);
    return encodeURIComponent(value);
  });
  if (method !== "GET") {
    const body = JSON.stringify(Object.fromEntries(rest));
    return { method, path: filled, body: takesGzip ? compressedIfLarge(body) : body };
  }
  const query = [...rest].map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`).join("&");
  return { method, path: query ? `${filled}?${query}` : filled };
}

/** Only a body that Lambda would refuse is compressed, because an older scheduler cannot inflate one. */
function compressedIfLarge(body: string): string {
  if (escapedBytes(body) <= MAX_BODY_BYTES) return body;
  const compressed = JSON.stringify({ gzip: gzipSync(body).toString("base64") });
  if (compressed.length <= MAX_BODY_BYTES) return compressed;
  const advice = "split the job, or leave out the columns that it does not use";
  throw new InputError(`even when it is compressed, the request is over the limit of 6 MB: ${advice}`);
}
