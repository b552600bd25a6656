import { describeIntervention, labelOf, span } from "../../client/wording.js";
import type { AttemptReport, TaskReport } from "../../model/report.js";
import { describeSize } from "../../model/resources.js";
import { formatMiB, plural } from "../../model/units.js";
import { taskName } from "../target.js";
import { COLUMNS, clip, lines, oneLine, paint, wrap } from "../text.js";
import { paintState } from "./words.js";

const NOTE = " ".repeat(8);

export interface StoryOptions {
  now: number;
  /** Also says why the first attempt got its size and cluster, and leaves no attempt out. */
  whole?: boolean;
}

/** How many attempts a story in a job's report tells. */
const LATEST_ATTEMPTS = 6;

/** A task's attempts, one to a line, each with what Drover decided about it and why. */
export function taskStory(task: TaskReport, { now, whole = false }: StoryOptions): string {
  const from = whole ? 0 : Math.max(0, task.attempts.length - LATEST_ATTEMPTS);
  const label = labelOf(task);
  const title = `  ${paint("bold", taskName(task))} ${paintState(task.state)}${label && paint("dim", `  ${label}`)}`;
  return lines(
    clip(title, COLUMNS),
    from > 0 && paint("dim", `    … ${plural(from, "earlier attempt")}`),
    ...task.attempts.slice(from).flatMap((attempt, at) => {
      const before = task.attempts[from + at - 1];
      const notes = [...decisions(attempt, before, whole), ...findings(task, attempt)];
      return [
        wrap(attemptLine(attempt, now), `${String(attempt.number).padStart(6)}  `),
        ...notes.map((note) => paint("dim", wrap(note, NOTE))),
      ];
    }),
    task.reason && wrap(task.reason, "    "),
    whole && task.output !== undefined && wrap(JSON.stringify(task.output), "    output: "),
  );
}

export function placeOf({ cluster, node }: AttemptReport): string {
  return oneLine(node && node !== cluster ? `${cluster}/${node}` : cluster);
}

function attemptLine(attempt: AttemptReport, now: number): string {
  const { cause, exitCode, startedAt, endedAt, peakMiB, speculative } = attempt;
  const named = cause === "exit" && exitCode !== undefined ? `exit ${exitCode}` : cause;
  const ending = named
    ? paint(cause === "success" ? "green" : "yellow", named)
    : startedAt
      ? "running"
      : "starting";
  const time = startedAt ? ` ${cause ? "after" : "for"} ${span(startedAt, endedAt, now)}` : "";
  const peak = peakMiB && cause !== "out-of-memory" ? `, peak ${formatMiB(peakMiB)}` : "";
  return `${speculative ? "a copy, " : ""}${describeSize(attempt)} on ${placeOf(attempt)}: ${ending}${time}${peak}`;
}

function decisions(attempt: AttemptReport, before: AttemptReport | undefined, whole: boolean): string[] {
  const resized = before ? describeSize(before) !== describeSize(attempt) : whole || attempt.belowRequest;
  const moved = before ? before.cluster !== attempt.cluster : whole;
  const passed = (moved ? (attempt.selectors ?? []) : []).filter(({ outcome }) => outcome !== "selected");
  return [
    ...(resized ? [`size: ${attempt.sizeReason}`] : []),
    ...passed.map(
      ({ selector, outcome, detail }) => `selector ${selector}: ${outcome}${detail ? ` (${detail})` : ""}`,
    ),
    ...(moved ? [`${before ? "moved to" : "sent to"} ${attempt.cluster}: ${attempt.rationale}`] : []),
  ];
}

function findings(
  { interventions = [], reason = "" }: TaskReport,
  { number, cause, detail }: AttemptReport,
): string[] {
  const stragglers = interventions.filter(({ attempt }) => attempt === number).map(describeIntervention);
  const told = !detail || reason.includes(detail) || (cause === "straggler" && stragglers.length > 0);
  return told ? stragglers : [detail, ...stragglers];
}
