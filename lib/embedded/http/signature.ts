import { createHmac, hash } from "node:crypto";
import type { Request } from "./messages.js";

export const ALGORITHM = "AWS4-HMAC-SHA256";
/** A signature must cover each of these headers that the request has. */
export const MUST_BE_SIGNED = ["host", "x-amz-date", "x-amz-target"];

export interface Credentials {
  accessKeyId: string;
  secretAccessKey: string;
}

/** `scope` is `date/region/service/aws4_request`. */
export function signingKey(secret: string, scope: string): Buffer {
  return scope
    .split("/")
    .reduce((key, part) => createHmac("sha256", key).update(part).digest(), Buffer.from(`AWS4${secret}`));
}

/** Computes a request's Signature Version 4. */
export function signatureOf(request: Request, signedHeaders: string[], scope: string, key: Buffer): string {
  const canonical = [
    request.method,
    canonicalPath(request.path),
    canonicalQuery(request.query),
    ...signedHeaders.map((name) => `${name}:${String(request.headers[name]).trim().replace(/\s+/g, " ")}`),
    "",
    signedHeaders.join(";"),
    hash("sha256", request.body),
  ].join("\n");
  const signed = [ALGORITHM, request.headers["x-amz-date"], scope, hash("sha256", canonical)].join("\n");
  return createHmac("sha256", key).update(signed).digest("hex");
}

function encode(text: string): string {
  return encodeURIComponent(text).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

function canonicalPath(path: string): string {
  const segments: string[] = [];
  for (const segment of path.split("/")) {
    if (segment === "..") segments.pop();
    else if (segment !== "" && segment !== ".") segments.push(encode(segment));
  }
  return `/${segments.join("/")}${segments.length > 0 && path.endsWith("/") ? "/" : ""}`;
}

function canonicalQuery(query: Request["query"]): string {
  // The pairs are joined by a space for sorting, because a space sorts below every encoded character and `=` does not.
  const pairs = query.map(([name, value]) => `${encode(name)} ${encode(value)}`);
  return pairs.sort().join("&").replaceAll(" ", "=");
}

/** Signs as the SDK does, in a fraction of its time. The returned function gives the headers to add. */
export function signerFor(
  { accessKeyId, secretAccessKey }: Credentials,
  region: string,
): (request: Request, service: string) => Record<string, string> {
  const keys = new Map<string, Buffer>();
  return (request, service) => {
    const date = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
    const scope = `${date.slice(0, 8)}/${region}/${service}/aws4_request`;
    const key = keys.get(scope) ?? signingKey(secretAccessKey, scope);
    keys.set(scope, key);
    const headers = { ...request.headers, "x-amz-date": date };
    const names = MUST_BE_SIGNED.filter((name) => name in headers);
    const signature = signatureOf({ ...request, headers }, names, scope, key);
    const authorization = `${ALGORITHM} Credential=${accessKeyId}/${scope}, SignedHeaders=${names.join(";")}, Signature=${signature}`;
    return { "x-amz-date": date, authorization };
  };
}
