// This file holds the wording that the CLI and the console share.

import type { Cause, InterventionOutcome } from "../model/attempt.js";
import type { ClusterReport, Shares } from "../model/capacity-report.js";
import {
  type AttemptReport,
  type BlockedBy,
  type Counts,
  type GroupReport,
  isFinal,
  type TaskReport,
  type TaskState,
  taskStateSchema,
} from "../model/report.js";
import { NEW_TASK } from "../model/reuse.js";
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
  ["staging-failed", "could not stage files"],
];

const OUTCOMES: Record<InterventionOutcome, string> = {
  pending: "too soon to say whether it helps",
  faster: "that was faster",
  "no-faster": "that was no faster",
  "not-run": "it never ran",
};

/** A saving or a loss of memory is reported only if it reaches both of these. */
const SAVING_THAT_MATTERS = { fraction: 0.1, giBHours: 5 / 3600 };

export function count(amount: number): string {
  return amount.toLocaleString("en-US");
}

export function tally(counts: Counts): { ended: number; total: number } {
  const sum = (states: TaskState[]): number => states.reduce((all, state) => all + (counts[state] ?? 0), 0);
  return { ended: sum(taskStateSchema.options.filter(isFinal)), total: sum(taskStateSchema.options) };
}

/** Gives the successes beside the total, as in `44/53`. */
export function successes(counts: Counts): string {
  return `${count(counts.succeeded ?? 0)}/${count(tally(counts).total)}`;
}

/**
 * Returns the attempt that stands for a task: the one that succeeded, or else one that is running, or else the last to
 * end. With a speculative copy, that need not be the newest.
 */
export function mainAttempt({ attempts }: TaskReport): AttemptReport | undefined {
  return (
    attempts.findLast(({ cause }) => cause === "success") ??
    attempts.find(({ cause }) => cause === undefined) ??
    attempts.toSorted((a, b) => (a.endedAt ?? "").localeCompare(b.endedAt ?? "")).at(-1)
  );
}

export function describeParents({ group, index, state, tasks }: BlockedBy[number]): string {
  const others = tasks > 1 ? ` and ${plural(tasks - 1, "more task")} of its group` : "";
  return `${oneLine(group)}:${index}${isFinal(state) ? ` (${state})` : ""}${others}`;
}

/** Accounts for the waiting tasks that the shares count and no cluster does. */
export function describeUnplaced(clusters: ClusterReport[], shares: Shares): string | false {
  const sum = (rows: { waiting: number }[]): number => rows.reduce((all, { waiting }) => all + waiting, 0);
  const tasks = sum(shares) - sum(clusters);
  return tasks > 0 && `No cluster can take ${plural(tasks, "other waiting task")}.`;
}

/** Formats the duration between two times. If `to` is missing, the duration runs until now. */
export function span(from: string, to: string | undefined, now: number): string {
  return formatSeconds(Math.max(0, (to ? Date.parse(to) : now) - Date.parse(from)) / 1000);
}

export function percent(fraction: number): string {
  return `${Math.round(fraction * 100)}%`;
}

/**
 * Returns what distinguishes a task from its siblings: its item, or its combination of matrix values. For a chunk of
 * items, that is the one that failed, or else the first.
 */
export function labelOf(task: TaskReport): string {
  const { item, env = {} } = task.failedItem ?? task;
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

/** Describes what happened to a job's groups, with one line for each kind of event. */
export function jobDecisions(groups: readonly GroupReport[]): string[] {
  const saving = savingOf(groups);
  // On a first run every task is new, which needs no saying.
  const isRerun = groups.some(
    ({ cached, changes = [] }) => cached || changes.some(({ change }) => change !== NEW_TASK),
  );
  const changes = groups.flatMap((group) =>
    (isRerun ? describeGroupChanges(group) : []).map((text) => `${oneLine(group.name)}: ${text}`),
  );
  return [...(saving ? [saving] : []), ...changes, ...groups.flatMap(groupDecisions)];
}

/** Says why a group's tasks are not reused, with their number unless it is all of them. */
export function describeGroupChanges({
  tasks: all,
  changes = [],
}: Pick<GroupReport, "tasks" | "changes">): string[] {
  return changes.map(
    ({ change, tasks }) => oneLine(change) + (tasks < all ? ` (${plural(tasks, "task")})` : ""),
  );
}

/** Returns the words that follow a count of tasks, if some of them are reused. */
export function reusedSuffix({ cached }: { cached?: number }): string {
  return cached ? ` (${count(cached)} reused)` : "";
}

function groupDecisions(group: GroupReport): string[] {
  const failures = CAUSE_TEXT.flatMap(([cause, words]) => {
    const attempts = group.causes[cause];
    return attempts ? [`${plural(attempts, "attempt")} ${words}`] : [];
  });
  return [failures.join(", "), stragglersOf(group), group.stragglers?.stopped]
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

/** Sums the memory of all groups with learned sizes. Runs that failed at a learned size count against the saving. */
function savingOf(groups: readonly GroupReport[]): string | undefined {
  const learned = groups.filter(({ sizing }) => sizing === "learned");
  const requested = learned.reduce((sum, { memory }) => sum + memory.requestedGiBHours, 0);
  const allocated = learned.reduce((sum, { memory }) => sum + memory.allocatedGiBHours, 0);
  const least = Math.max(SAVING_THAT_MATTERS.giBHours, requested * SAVING_THAT_MATTERS.fraction);
  if (requested === 0 || Math.abs(requested - allocated) < least) return undefined;

  const saved = 1 - allocated / requested;
  const [perHour, unit] =
    requested >= 1 ? [1, "hours"] : requested >= 1 / 60 ? [60, "minutes"] : [3600, "seconds"];
  const amount = (giBHours: number): string =>
    (giBHours * perHour).toLocaleString("en-US", { maximumSignificantDigits: 3 });
  const held = `${amount(allocated)} GiB-${unit} held, for ${amount(requested)} requested`;
  const names = learned.length === 1 ? oneLine(learned[0]?.name ?? "") : plural(learned.length, "group");
  return saved > 0
    ? `${names}: learned sizes saved ${percent(saved)} of the memory (${held})`
    : `${names}: learned sizes and retries held ${percent(-saved)} more memory than was requested (${held})`;
}

export function formatHours(hours: number): string {
  return hours.toLocaleString(
    "en-US",
    hours < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}
