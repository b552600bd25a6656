import { hash } from "node:crypto";
import type { GroupSpec } from "../model/job.js";

/** A shorter value takes at most 5 MB even if every group has a copy. */
const MIN_SHARED_CHARACTERS = 1000;

/**
 * Makes groups share one copy of each long value. A job's `defaults` are written out in every group, so a job file
 * of 100 KB may otherwise take 32 MB of a function's memory.
 */
export function shareRepeats(groups: GroupSpec[]): { groups: GroupSpec[]; savedCharacters: number } {
  const known = new Map<string, unknown>();
  let savedCharacters = 0;
  const share = <Value>(value: Value): Value => {
    const text = JSON.stringify(value) ?? "";
    if (text.length < MIN_SHARED_CHARACTERS) return value;
    const digest = hash("sha256", text);
    if (known.has(digest)) savedCharacters += text.length;
    else if (typeof value !== "object" || Array.isArray(value)) known.set(digest, value);
    else
      known.set(
        digest,
        Object.fromEntries(Object.entries(value ?? {}).map(([key, one]) => [key, share(one)])),
      );
    return known.get(digest) as Value;
  };
  return { groups: groups.map(share), savedCharacters };
}
