import pMap from "p-map";

const CALLS_AT_ONCE = 25;

/** Acts on all the items side by side. It goes on past a failure, so that one task's trouble holds up no other. */
export async function inParallel<Item>(
  items: Iterable<Item>,
  act: (item: Item) => Promise<unknown>,
): Promise<void> {
  await pMap(items, act, { concurrency: CALLS_AT_ONCE, stopOnError: false });
}

/** This is `Promise.all`, except that it throws only once all have ended, so that nothing is still under way then. */
export async function allOf<Work extends readonly Promise<unknown>[] | []>(
  work: Work,
): Promise<{ -readonly [At in keyof Work]: Awaited<Work[At]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
