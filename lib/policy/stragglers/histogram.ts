import type { Histogram } from "../../model/runtimes.js";

/** Each bucket spans about 1%, which is well inside the noise of any run time. */
const FINEST_WIDTH = 1 / 64;

/** Buckets are merged in pairs until the values' whole range fits in `maxBuckets`. */
export function addValue(histogram: Histogram | undefined, value: number, maxBuckets: number): Histogram {
  const old = histogram ?? { width: FINEST_WIDTH, first: 0, counts: [], min: value, max: value };
  const min = Math.min(old.min, value);
  const max = Math.max(old.max, value);
  let width = old.width;
  while (bucketOf(max, width) - bucketOf(min, width) >= maxBuckets) width *= 2;

  const first = bucketOf(min, width);
  const counts = new Array<number>(bucketOf(max, width) - first + 1).fill(0);
  const add = (bucket: number, count: number): void => {
    counts[bucket - first] = (counts[bucket - first] ?? 0) + count;
  };
  old.counts.forEach((count, at) => {
    add(Math.ceil(((old.first + at) * old.width) / width), count);
  });
  add(bucketOf(value, width), 1);
  return { width, first, counts, min, max };
}

export function valueCount(histogram: Histogram): number {
  return histogram.counts.reduce((sum, count) => sum + count, 0);
}

/** Returns the bounds of the value at a zero-based rank, or undefined if there are too few values. */
export function boundsAt(histogram: Histogram, rank: number): { low: number; high: number } | undefined {
  const { width, first, counts, min, max } = histogram;
  let seen = 0;
  for (const [at, count] of counts.entries()) {
    seen += count;
    if (seen <= rank) continue;
    const high = 2 ** ((first + at) * width);
    return { low: Math.max(min, high / 2 ** width), high: Math.min(max, high) };
  }
  return undefined;
}

function bucketOf(value: number, width: number): number {
  // Adding zero turns -0, which JSON would not keep, into 0.
  return Math.ceil(Math.log2(value) / width) + 0;
}
