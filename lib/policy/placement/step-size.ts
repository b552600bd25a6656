// A placement travels in an execution's data, which Step Functions limits to 256 KB. With 1,000 clusters or 1,000
// attempts its lists would pass that, so each has a budget, and loses the entries that matter least.
import { byteLength } from "../../model/input-limits.js";
import { shorten } from "../../model/payload-limits.js";
import type { AwaitCapacityInput } from "../../model/steps.js";

type Placement = AwaitCapacityInput["placement"];

/** A withdrawal names these clusters twice, in a cause of at most 32,768 characters. */
const CLUSTERS_BYTES = 12_000;
const LIST_BYTES = 48_000;
const RATIONALE_LENGTH = 4000;

export function boundPlacement(placement: Placement): Placement {
  return {
    ...placement,
    clusters: firstWithin(placement.clusters, CLUSTERS_BYTES),
    rationale: shorten(placement.rationale, RATIONALE_LENGTH),
    selectors: firstWithin(placement.selectors, LIST_BYTES),
    avoid: newestNames(placement.avoid),
  };
}

/** Keeps the end of a list of clusters or nodes that grows with each attempt. */
export function newestNames(names: string[]): string[] {
  return firstWithin(names.toReversed(), LIST_BYTES).reverse();
}

function firstWithin<Entry>(entries: Entry[], maxBytes: number): Entry[] {
  let bytes = 0;
  const end = entries.findIndex((entry) => {
    bytes += byteLength(JSON.stringify(entry)) + 1;
    return bytes > maxBytes;
  });
  return end < 0 ? entries : entries.slice(0, end);
}
