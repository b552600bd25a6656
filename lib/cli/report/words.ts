import { count, STATE_ORDER } from "../../client/wording.js";
import type { Counts, TaskState } from "../../model/report.js";
import { paint, type Style } from "../text.js";

const STYLE_OF: Record<TaskState, Style> = {
  succeeded: "green",
  failed: "red",
  "upstream-failed": "yellow",
  cancelled: "yellow",
  skipped: "yellow",
  running: "cyan",
  waiting: "dim",
  blocked: "dim",
};

export function paintState(state: TaskState): string {
  return paint(STYLE_OF[state], state);
}

export function describeCounts(counts: Counts): string {
  return STATE_ORDER.flatMap((state) => {
    const amount = counts[state];
    return amount ? [`${count(amount)} ${paintState(state)}`] : [];
  }).join(", ");
}

export function heading(text: string): string {
  return paint("bold", text);
}
