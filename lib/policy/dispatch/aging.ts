import type { Size } from "../../model/resources.js";

// These are the waiting times after which an attempt gains rights.

/**
 * After this wait, a node may be held for an attempt. A hold idles capacity, and a burst of short tasks is often
 * over by then. Someone who watches a laptop still sees the big task start within tens of seconds.
 */
export const HOLD_AFTER_MS = 10_000;

/**
 * After this wait, a big attempt goes before small ones that are ahead of it by share. They could otherwise
 * take each bit of capacity as it came free. An attempt that would run for hours can afford to wait as long.
 */
export function starvedAfterMs({ timeSeconds = 0 }: Size): number {
  return Math.max(HOLD_AFTER_MS, timeSeconds * 1000);
}

/** After this wait, age comes before share and priority. If it were much shorter, a long queue would be FIFO. */
export const LONG_WAIT_MS = 86_400_000;

/** A plan that depends on something which should be over in a moment is made again after this long. */
export const SOON_MS = 1000;
