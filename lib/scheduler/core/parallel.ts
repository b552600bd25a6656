import pMap from "p-map";

const CALLS_AT_ONCE = 25;

/** Acts on all the items side by side. It goes on past a failure, so that one task's error holds up no other task. */
export async function inParallel<Item>(
  items: Iterable<Item>,
  act: (item: Item) => Promise<unknown>,
): Promise<void> {
  await pMap(items, act, { concurrency: CALLS_AT_ONCE, stopOnError: false });
}

/** Works like `Promise.all`, but throws only once every promise has settled, so that no work is still under way. */
export async function allOf<Work extends readonly Promise<unknown>[] | []>(
  work: Work,
): Promise<{ -readonly [At in keyof Work]: Awaited<Work[At]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
