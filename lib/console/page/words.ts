import type { AttemptReport, GroupReport, TaskReport } from "../../model/report.js";
import { oneLine } from "../../model/visible.js";

export type TaskName = Pick<TaskReport, "group" | "index">;

const MOMENT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

export function moment(time: string): string {
  return MOMENT.format(new Date(time));
}

export function nameOf({ group, index }: TaskName): string {
  return `${oneLine(group)}:${index}`;
}

export function placeOf({ cluster, node }: AttemptReport): string {
  return oneLine(node && node !== cluster ? `${cluster}/${node}` : cluster);
}

/** Returns the attempt's cause, or its state while it has none. The result also names its colour. */
export function toneOf({ cause, startedAt }: AttemptReport): string {
  return cause ?? (startedAt ? "running" : "starting");
}

export function describeCause(attempt: AttemptReport): string {
  const { cause, exitCode } = attempt;
  return cause === "exit" && exitCode !== undefined ? `exit ${exitCode}` : toneOf(attempt);
}

export function isNotable({ state, attempts, interventions = [] }: TaskReport): boolean {
  return state === "failed" || attempts.length > 1 || interventions.length > 0;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
}

/** Cuts a text in the middle, because its start and its end tell it from others. */
export function shorten(text: string, length: number): string {
  if (text.length <= length) return text;
  const head = Math.floor((length - 1) / 2);
  return `${text.slice(0, head)}…${text.slice(head + 1 - length)}`.replace(/\p{Surrogate}/gu, "");
}

/** Explains the single task that stands for a group whose tasks are not known yet. */
export function describeAwaitedLists({ awaitsListsFrom }: GroupReport): string | undefined {
  return (
    awaitsListsFrom &&
    `The group's tasks will come from the output of ${oneLine(awaitsListsFrom.join(" and "))}.`
  );
}
