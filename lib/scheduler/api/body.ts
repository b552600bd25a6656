import { gunzipSync } from "node:zlib";
import { InputError } from "../../model/errors.js";
import { describeLimit, MAX_DEPTH } from "../../model/input-limits.js";
import { isMapping } from "../../model/parse.js";
import { MIB, plural } from "../../model/units.js";

/** A job file of 5 MB holds fewer lists and mappings than this, and so does the longest legal table of items. */
const MAX_CONTAINERS = 500_000;
/** No plain body has this many values, and a compressed one with more would not fit in the function's memory. */
const MAX_VALUES = 3_200_000;

/**
 * JSON writes one byte of a job file as at most six. Items that come from other files have a limit of this size
 * too.
 */
const MAX_INFLATED_BYTES = 32 * MIB;

/** A legal job can pass Lambda's limit once its quotes are escaped twice, so the client then compresses it. */
export function inflateBody(body: object): object {
  if (!("gzip" in body)) return body;
  return parseBody(gunzip(String(body.gzip)));
}

function gunzip(base64: string): string {
  try {
    return gunzipSync(Buffer.from(base64, "base64"), { maxOutputLength: MAX_INFLATED_BYTES }).toString();
  } catch (error) {
    const message =
      error instanceof RangeError
        ? `is over the limit of ${describeLimit(MAX_INFLATED_BYTES)} once it is inflated`
        : "must be the request's body, compressed with gzip and in base64";
    throw new InputError([{ path: ["gzip"], message }]);
  }
}

export function parseBody(text: string): object {
  checkShape(text);
  let parsed: unknown;
  try {
    parsed = JSON.parse(text || "{}");
  } catch (error) {
    throw new InputError(`the request's body is not JSON: ${error instanceof Error ? error.message : error}`);
  }
  if (!isMapping(parsed)) throw new InputError("the request's body must be a JSON object");
  return parsed;
}

/** Parsing a few megabytes of brackets takes hundreds of megabytes of memory, so they are counted first. */
function checkShape(text: string): void {
  let depth = 0;
  let containers = 0;
  let values = 0;
  let isQuoted = false;
  for (let at = 0; at < text.length; at++) {
    const mark = text[at];
    if (mark === '"') isQuoted = !isQuoted;
    else if (isQuoted) at += mark === "\\" ? 1 : 0;
    else if (mark === "," && ++values > MAX_VALUES)
      throw new InputError(`the request's body is over the limit of ${plural(MAX_VALUES, "value")}`);
    else if (mark === "]" || mark === "}") depth -= 1;
    else if (mark === "[" || mark === "{") {
      // A job or a configuration lies one level inside the body, so the body may be one level deeper than the
      // limit.
      if (depth++ > MAX_DEPTH)
        throw new InputError(`the request's body is nested deeper than the limit of ${MAX_DEPTH} levels`);
      if (++containers > MAX_CONTAINERS)
        throw new InputError(
          `the request's body is over the limit of ${plural(MAX_CONTAINERS, "list")} and mappings`,
        );
    }
  }
}
