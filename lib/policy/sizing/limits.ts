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
 * The nearest to `wanted` that one node or platform can hold, memory first. Only growth is given up:
 * where nothing holds even the request, the size stands and the task waits for something that does.
 */
export function capToLargest(wanted: Size, request: Size, largestSizes: readonly Resources[] = []): Size {
  const least = { ...wanted };
  for (const dimension of DIMENSIONS) least[dimension] = Math.min(wanted[dimension], request[dimension]);

  const [nearest = wanted] = largestSizes
    .filter((offer) => fits(least, offer))
    .map((offer) => ({
      ...wanted,
      cpus: Math.min(wanted.cpus, offer.cpus),
      memoryMiB: Math.min(wanted.memoryMiB, Math.floor(offer.memoryMiB)),
    }))
    .sort((a, b) => b.memoryMiB - a.memoryMiB || b.cpus - a.cpus);
  return nearest;
}
