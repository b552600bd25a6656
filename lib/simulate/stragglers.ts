import type { StragglerRule } from "../model/job.js";
import { type RecordedTask, replayGroup } from "./stragglers-replay.js";

export type StragglerSetting = Pick<
  StragglerRule,
  "quantile" | "multiplier" | "action" | "minRuntimeSeconds"
>;

/**
 * A trial is the result of one setting. Time is the sum of the groups' finish times, and work is the sum of all
 * attempts' run times. Each is given as a ratio to a replay with no interventions.
 */
export interface Trial extends StragglerSetting {
  timeRatio: number;
  workRatio: number;
  interventions: number;
}

/** These go from eager to cautious. Spark 3 uses 0.75 and 1.5, and Spark 4 uses 0.9 and 3. */
const THRESHOLDS = [
  { quantile: 0.5, multiplier: 1.1 },
  { quantile: 0.75, multiplier: 1.1 },
  { quantile: 0.5, multiplier: 1.3 },
  { quantile: 0.75, multiplier: 1.5 },
  { quantile: 0.5, multiplier: 2.5 },
  { quantile: 0.9, multiplier: 3 },
];

/** A smaller gain is not worth making a command safe to run twice. */
export const MIN_GAIN = 0.02;

export function trySetting(groups: RecordedTask[][], setting: StragglerSetting): Trial {
  const rule: StragglerRule = { type: "quantile-deviation", maxInterventions: 1, ...setting };
  const replays = groups.map((tasks) => replayGroup(tasks, rule));
  const runtimes = groups.map((tasks) => tasks.map(({ runtimeMs }) => runtimeMs));
  const finishTimes = runtimes.map((group) => group.reduce((a, b) => Math.max(a, b), 0));
  return {
    ...setting,
    timeRatio: ratio(
      replays.map(({ timeMs }) => timeMs),
      finishTimes,
    ),
    workRatio: ratio(
      replays.map(({ workMs }) => workMs),
      runtimes.flat(),
    ),
    interventions: sum(replays.map(({ interventions }) => interventions)),
  };
}

export function compareSettings(
  groups: RecordedTask[][],
  actions: readonly StragglerSetting["action"][],
  minRuntimeSeconds: number,
): Trial[] {
  return actions.flatMap((action) =>
    THRESHOLDS.map((threshold) => trySetting(groups, { action, ...threshold, minRuntimeSeconds })),
  );
}

/** Returns the trial whose time saved exceeds its work added by the most, if the difference reaches `MIN_GAIN`. */
export function recommend(trials: Trial[]): Trial | undefined {
  const gain = ({ timeRatio, workRatio }: Trial): number => 1 - timeRatio - (workRatio - 1);
  return trials
    .filter((trial) => gain(trial) >= MIN_GAIN)
    .sort((a, b) => gain(b) - gain(a) || a.interventions - b.interventions)[0];
}

function ratio(measured: number[], baseline: number[]): number {
  return sum(baseline) === 0 ? 1 : sum(measured) / sum(baseline);
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
