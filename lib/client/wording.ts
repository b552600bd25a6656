// This file holds the wording that the CLI and the console share.
import type { Cause, InterventionOutcome } from "../model/attempt.js";
import {
  type Counts,
  type GroupReport,
  isFinal,
  type TaskReport,
  type TaskState,
  taskStateSchema,
} from "../model/report.js";
import { formatSeconds, plural } from "../model/units.js";
import { oneLine } from "../model/visible.js";

export const STATE_ORDER: TaskState[] = [
  "succeeded",
  "failed",
  "upstream-failed",
  "cancelled",
  "skipped",
  "running",
  "waiting",
  "blocked",
];

const CAUSE_TEXT: [Cause, string][] = [
  ["out-of-memory", "ran out of memory"],
  ["timeout", "ran out of time"],
  ["preempted", "gave way to another user or class"],
  ["interrupted", "lost spot capacity"],
  ["node-lost", "ended with a lost node"],
  ["launch-failed", "could not be launched"],
];

const OUTCOMES: Record<InterventionOutcome, string> = {
  pending: "too soon to say whether it helps",
  faster: "that was faster",
  "no-faster": "that was no faster",
  "not-run": "it never ran",
};

export function count(amount: number): string {
  return amount.toLocaleString("en-US");
}

export function tally(counts: Counts): { ended: number; total: number } {
  const sum = (states: TaskState[]): number => states.reduce((all, state) => all + (counts[state] ?? 0), 0);
  return { ended: sum(taskStateSchema.options.filter(isFinal)), total: sum(taskStateSchema.options) };
}

/** Formats the duration between two times. If `to` is missing, the duration runs until now. */
export function span(from: string, to: string | undefined, now: number): string {
  return formatSeconds(Math.max(0, (to ? Date.parse(to) : now) - Date.parse(from)) / 1000);
}

export function percent(fraction: number): string {
  return `${Math.round(fraction * 100)}%`;
}

/** Returns what distinguishes a task from its siblings: its item, or its combination of matrix values. */
export function labelOf({ item, env = {} }: TaskReport): string {
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  return oneLine(item ?? variables.join(" "));
}

export function describeIntervention({
  action,
  runtimeMs,
  thresholdMs,
  baselineMs,
  outcome,
}: NonNullable<TaskReport["interventions"]>[number]): string {
  const time = (milliseconds: number): string => formatSeconds(milliseconds / 1000);
  return (
    `${action === "restart" ? "restarted" : "copied"} at ${time(runtimeMs)}, past the threshold of ` +
    `${time(thresholdMs)} (baseline ${time(baselineMs)}): ${OUTCOMES[outcome]}`
  );
}

/** Describes what happened to a whole group, with one line for each kind of event. */
export function groupDecisions(group: GroupReport): string[] {
  const failures = CAUSE_TEXT.flatMap(([cause, words]) => {
    const attempts = group.causes[cause];
    return attempts ? [`${plural(attempts, "attempt")} ${words}`] : [];
  });
  return [failures.join(", "), stragglersOf(group), group.stragglers?.stopped, savingOf(group)]
    .filter(Boolean)
    .map((sentence) => `${oneLine(group.name)}: ${sentence}`);
}

function stragglersOf({ stragglers }: GroupReport): string | undefined {
  if (!stragglers?.interventions) return undefined;
  const { action, interventions, baselineMs, thresholdMs } = stragglers;
  const done = `${plural(interventions, "straggler")} ${action === "restart" ? "restarted" : "copied"}`;
  if (baselineMs === undefined || thresholdMs === undefined) return done;
  return `${done} (baseline ${formatSeconds(baselineMs / 1000)}, threshold ${formatSeconds(thresholdMs / 1000)})`;
}

function savingOf({
  sizing,
  memory: { requestedGiBHours, allocatedGiBHours },
}: GroupReport): string | undefined {
  if (sizing !== "learned" || requestedGiBHours === 0) return undefined;
  const saved = 1 - allocatedGiBHours / requestedGiBHours;
  if (Math.abs(saved) < 0.005) return undefined;
  const [perHour, unit] =
    requestedGiBHours >= 1 ? [1, "hours"] : requestedGiBHours >= 1 / 60 ? [60, "minutes"] : [3600, "seconds"];
  const amount = (giBHours: number): string =>
    (giBHours * perHour).toLocaleString("en-US", { maximumSignificantDigits: 3 });
  const held = `${amount(allocatedGiBHours)} GiB-${unit} held, for ${amount(requestedGiBHours)} requested`;
  return saved > 0
    ? `learned sizes saved ${percent(saved)} of the memory (${held})`
    : `learned sizes and retries held ${percent(-saved)} more memory than was requested (${held})`;
}
