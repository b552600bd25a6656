import pMap from "p-map";

const CALLS_AT_ONCE = 25;

/** Acts on all, side by side. It goes on past a failure, so that one task's trouble holds up no other. */
export async function inParallel<Item>(
  items: Iterable<Item>,
  act: (item: Item) => Promise<unknown>,
): Promise<void> {
  await pMap(items, act, { concurrency: CALLS_AT_ONCE, stopOnError: false });
}
