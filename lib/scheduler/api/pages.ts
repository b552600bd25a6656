import { InputError } from "../../model/errors.js";
import { bodyBytes, countWithin, MAX_BODY_BYTES } from "../../model/payload-limits.js";

type Reply = Record<string, unknown>;

/**
 * Returns as much of a reply as Lambda can carry. `lists` names the reply's lists, which count as one sequence of
 * entries. The page starts `offset` entries into it, and has `next` unless it reaches the end.
 */
export function pageOf(reply: Reply, lists: readonly string[], offset = 0): Reply {
  const page: Reply = { ...reply, ...Object.fromEntries(lists.map((name) => [name, []])) };
  let bytesLeft = MAX_BODY_BYTES - bodyBytes(page);
  let passed = 0;
  for (const name of lists) {
    const all = reply[name] as unknown[];
    const from = Math.max(0, offset - passed);
    const { count, bytes } = countWithin(all.slice(from), bytesLeft);
    page[name] = all.slice(from, from + count);
    if (from + count < all.length) {
      const next = passed + from + count;
      if (next === offset)
        throw new InputError(`entry ${from} of ${name} is larger than the 6 MB of a reply`);
      return { ...page, next };
    }
    bytesLeft -= bytes;
    passed += all.length;
  }
  return page;
}
