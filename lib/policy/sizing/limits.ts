import type { Limits } from "../../model/config.js";
import { DIMENSIONS, fits, type Resources, type Size } from "../../model/resources.js";

/** A size with no time may run for ever, so `limits.max.time` gives it one and `limits.min.time` does not. */
export function clampToLimits(size: Size, { min, max }: Limits): Size {
  const clamp = (key: keyof Size, value: number): number =>
    Math.min(Math.max(value, min[key] ?? 0), max[key] ?? Number.POSITIVE_INFINITY);
  const timeSeconds =
    size.timeSeconds === undefined ? max.timeSeconds : clamp("timeSeconds", size.timeSeconds);
  return {
    cpus: clamp("cpus", size.cpus),
    memoryMiB: clamp("memoryMiB", size.memoryMiB),
    gpus: clamp("gpus", size.gpus),
    diskMiB: clamp("diskMiB", size.diskMiB),
    ...(timeSeconds !== undefined && { timeSeconds }),
  };
}

/**
 * Returns the size nearest to `wanted` that one node or platform can hold, preferring memory to cpus. It never goes
 * below the request: if nothing can hold even that, the size is kept and the task waits for a larger node.
 */
export function capToLargest(wanted: Size, request: Size, largestSizes: readonly Resources[] = []): Size {
  const least = { ...wanted };
  for (const dimension of DIMENSIONS) least[dimension] = Math.min(wanted[dimension], request[dimension]);

  const [nearest = wanted] = largestSizes
    .filter((largest) => fits(least, largest))
    .map((largest) => ({
      ...wanted,
      cpus: Math.min(wanted.cpus, largest.cpus),
      memoryMiB: Math.min(wanted.memoryMiB, Math.floor(largest.memoryMiB)),
    }))
    .sort((a, b) => b.memoryMiB - a.memoryMiB || b.cpus - a.cpus);
  return nearest;
}
