import type { InterventionOutcome } from "./attempt.js";

/** All that the straggler scan knows of a group's finished tasks. Its size is bounded. */
export interface GroupRuntimes {
  /** Successes are listed, fastest first, until there are too many. After that they are only counted. */
  successes: RuntimeSample[] | RuntimeHistograms;
  outcomes?: InterventionCounts;
}

export type RuntimeSample = [runtimeMs: number, work?: number];

export interface RuntimeHistograms {
  runtimeMs?: Histogram;
  work?: Histogram;
}

export type InterventionCounts = Partial<Record<InterventionOutcome, number>>;

/**
 * Positive numbers, counted in buckets of equal ratio. Bucket i holds those above 2^((i - 1) × width)
 * and up to 2^(i × width). The order in which the numbers came makes no difference.
 */
export interface Histogram {
  width: number;
  /** The bucket that `counts` starts at. */
  first: number;
  counts: number[];
  min: number;
  max: number;
}
