import { describeIntervention, describeParents, labelOf, span } from "../../client/wording.js";
import type { AttemptReport, TaskReport } from "../../model/report.js";
import { describeSize } from "../../model/resources.js";
import { formatMiB, formatSeconds, plural } from "../../model/units.js";
import { taskName } from "../target.js";
import { COLUMNS, clip, lines, oneLine, paint, wrap } from "../text.js";
import { paintState } from "./words.js";

const NOTE = " ".repeat(8);

export interface AttemptListOptions {
  now: number;
  /** If this is true, no attempt is left out, and the first attempt's size and cluster are explained too. */
  whole?: boolean;
}

/** A job's report shows this many of a task's latest attempts. */
const LATEST_ATTEMPTS = 6;

/** Lists a task's attempts, one to a line, each with what Drover decided about it and why. */
export function renderAttempts(task: TaskReport, { now, whole = false }: AttemptListOptions): string {
  const from = whole ? 0 : Math.max(0, task.attempts.length - LATEST_ATTEMPTS);
  const label = labelOf(task);
  const title = `  ${paint("bold", taskName(task))} ${paintState(task.state)}${label && paint("dim", `  ${label}`)}`;
  return lines(
    clip(title, COLUMNS),
    task.reusedFrom && `    reused from job ${task.reusedFrom}`,
    whole && task.change && wrap(oneLine(task.change), "    not reused: "),
    from > 0 && paint("dim", `    … ${plural(from, "earlier attempt")}`),
    ...task.attempts.slice(from).flatMap((attempt, at) => {
      const before = task.attempts[from + at - 1];
      const notes = [...decisions(attempt, before, whole), ...attemptNotes(task, attempt)];
      return [
        wrap(attemptLine(attempt, now, whole), `${String(attempt.number).padStart(6)}  `),
        ...notes.map((note) => paint("dim", wrap(note, NOTE))),
      ];
    }),
    task.reason && wrap(task.reason, "    "),
    task.blockedBy && wrap(task.blockedBy.map(describeParents).join("; "), "    blocked by: "),
    whole && task.output !== undefined && wrap(JSON.stringify(task.output), "    output: "),
    ...(whole ? (task.files ?? []) : []).map(
      ({ path, bytes }) => `    file: ${oneLine(path)}, ${plural(bytes, "byte")}`,
    ),
  );
}

export function placeOf({ cluster, node }: AttemptReport): string {
  return oneLine(node && node !== cluster ? `${cluster}/${node}` : cluster);
}

function attemptLine(attempt: AttemptReport, now: number, whole: boolean): string {
  const { cause, exitCode, startedAt, endedAt, peakMiB, cpuSeconds, speculative } = attempt;
  const named = cause === "exit" && exitCode !== undefined ? `exit ${exitCode}` : cause;
  const result = named
    ? paint(cause === "success" ? "green" : "yellow", named)
    : startedAt
      ? "running"
      : "starting";
  const time = startedAt ? ` ${cause ? "after" : "for"} ${span(startedAt, endedAt, now)}` : "";
  const peak = peakMiB && cause !== "out-of-memory" ? `, peak ${formatMiB(peakMiB)}` : "";
  const cpu = whole && cpuSeconds ? `, cpu time ${formatSeconds(cpuSeconds)}` : "";
  return `${speculative ? "a copy, " : ""}${describeSize(attempt)} on ${placeOf(attempt)}: ${result}${time}${cpu}${peak}`;
}

function decisions(attempt: AttemptReport, before: AttemptReport | undefined, whole: boolean): string[] {
  const resized = before ? describeSize(before) !== describeSize(attempt) : whole || attempt.belowRequest;
  const moved = before ? before.cluster !== attempt.cluster : whole;
  const declined = (moved ? (attempt.selectors ?? []) : []).filter(({ outcome }) => outcome !== "selected");
  return [
    ...(resized ? [`size: ${attempt.sizeReason}`] : []),
    ...declined.map(
      ({ selector, outcome, detail }) => `selector ${selector}: ${outcome}${detail ? ` (${detail})` : ""}`,
    ),
    ...(moved ? [`${before ? "moved to" : "sent to"} ${attempt.cluster}: ${attempt.rationale}`] : []),
  ];
}

function attemptNotes(
  { interventions = [], reason = "" }: TaskReport,
  { number, cause, detail }: AttemptReport,
): string[] {
  const stragglers = interventions.filter(({ attempt }) => attempt === number).map(describeIntervention);
  const isRepeated = !detail || reason.includes(detail) || (cause === "straggler" && stragglers.length > 0);
  return isRepeated ? stragglers : [detail, ...stragglers];
}
