import type { InterventionOutcome } from "./attempt.js";

/** Holds all that the straggler scan knows of a group's finished tasks. Its size is bounded. */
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
 * Counts positive numbers in buckets of equal ratio. Bucket i holds those above 2^((i - 1) × width) and up to 2^(i
 * × width). The order in which the numbers came makes no difference.
 */
export interface Histogram {
  width: number;
  /** `counts` starts at this bucket. */
  first: number;
  counts: number[];
  min: number;
  max: number;
}
