import type { InterventionOutcome } from "../../model/attempt.js";
import type { GroupRuntimes, RuntimeHistograms, RuntimeSample } from "../../model/runtimes.js";
import { addValue, boundsAt, valueCount } from "./histogram.js";

/** A baseline is the run time at a rank, with the median work of the successes up to that rank. */
export interface Baseline {
  runtimeMs: number;
  work?: number;
}

/** A bucket's count takes about a quarter as many bytes as a sample. */
const BUCKETS_PER_SAMPLE = 4;

/**
 * Run times are kept exactly for up to `capacity` successes, and in histograms after that. A baseline from a
 * histogram errs only towards leaving a task alone.
 */
export function addSuccess(
  summary: GroupRuntimes | undefined,
  { runtimeMs, work }: { runtimeMs: number; work?: number },
  capacity: number,
): GroupRuntimes {
  // A node's clock can be set back while an attempt runs.
  const wholeMs = Math.max(0, Math.ceil(runtimeMs));
  const sample: RuntimeSample = work === undefined ? [wholeMs] : [wholeMs, work];
  const count = (histograms: RuntimeHistograms, one: RuntimeSample): RuntimeHistograms =>
    addToHistograms(histograms, one, capacity * BUCKETS_PER_SAMPLE);

  const before = summary?.successes ?? [];
  if (!Array.isArray(before)) return { ...summary, successes: count(before, sample) };
  const samples = [...before, sample].sort((a, b) => a[0] - b[0] || (a[1] ?? 0) - (b[1] ?? 0));
  return { ...summary, successes: samples.length <= capacity ? samples : samples.reduce(count, {}) };
}

export function addInterventionOutcome(
  summary: GroupRuntimes | undefined,
  outcome: InterventionOutcome,
): GroupRuntimes {
  const { successes = [], outcomes = {} } = summary ?? {};
  return { successes, outcomes: { ...outcomes, [outcome]: (outcomes[outcome] ?? 0) + 1 } };
}

/** Returns undefined until more than `rank` tasks have succeeded. */
export function baselineAt({ successes }: GroupRuntimes, rank: number): Baseline | undefined {
  return Array.isArray(successes) ? exactBaseline(successes, rank) : boundedBaseline(successes, rank);
}

function addToHistograms(
  histograms: RuntimeHistograms,
  [runtimeMs, work]: RuntimeSample,
  buckets: number,
): RuntimeHistograms {
  return {
    ...histograms,
    runtimeMs: addValue(histograms.runtimeMs, Math.max(1, runtimeMs), buckets),
    ...(work !== undefined && { work: addValue(histograms.work, work, buckets) }),
  };
}

function exactBaseline(samples: RuntimeSample[], rank: number): Baseline | undefined {
  const [runtimeMs] = samples[rank] ?? [];
  if (runtimeMs === undefined) return undefined;
  const works = samples.slice(0, rank + 1).flatMap(([, work]) => work ?? []);
  return { runtimeMs, work: median(works) };
}

/**
 * Histograms forget which work went with which run time, so the fastest tasks are taken to be the smallest.
 * Their true median work is no less than that, and less work here means a higher threshold.
 */
function boundedBaseline({ runtimeMs, work }: RuntimeHistograms, rank: number): Baseline | undefined {
  const bounds = runtimeMs && boundsAt(runtimeMs, rank);
  if (!bounds) return undefined;
  const baseline = { runtimeMs: Math.ceil(bounds.high) };
  if (!work) return baseline;
  const withoutWork = valueCount(runtimeMs) - valueCount(work);
  return { ...baseline, work: boundsAt(work, Math.floor(Math.max(0, rank - withoutWork) / 2))?.low };
}

function median(values: number[]): number | undefined {
  const sorted = values.toSorted((a, b) => a - b);
  const below = sorted[Math.floor((sorted.length - 1) / 2)];
  const above = sorted[Math.floor(sorted.length / 2)];
  return below === undefined || above === undefined ? undefined : (below + above) / 2;
}
