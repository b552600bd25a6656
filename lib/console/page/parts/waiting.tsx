import type { VNode } from "preact";
import type { Why } from "../../../model/report.js";
import { plural } from "../../../model/units.js";
import { call } from "../data/api.js";
import { useLive } from "../data/live.js";
import { taskPath } from "../location.js";
import { nameOf } from "../words.js";
import type { Scope } from "./job-control.js";

/** The pause is long because each answer costs the scheduler a whole plan. */
const PAUSE_MS = 2000;
const MAX_REASONS = 20;
const NO_REASONS = { waiting: [], notes: [] };

type Reasons = Pick<Why, "waiting" | "notes">;

export function useReasons(scope: Scope, anyWaits: boolean): Reasons {
  const { value } = useLive<Reasons>(
    JSON.stringify([scope, anyWaits]),
    async () => (anyWaits ? call("why", scope) : NO_REASONS),
    () => PAUSE_MS,
  );
  return anyWaits && value?.waiting.length ? value : NO_REASONS;
}

export function ReasonList({
  scope,
  reasons: { waiting, notes },
}: {
  scope: Scope;
  reasons: Reasons;
}): VNode {
  return (
    <ul class="notes">
      {waiting.slice(0, MAX_REASONS).map((reason) => (
        <li key={`${nameOf(reason)} ${reason.code}`}>
          {scope.index === undefined && (
            <a href={taskPath(scope.job, reason)}>
              {reason.tasks > 1 ? `${plural(reason.tasks, "task")} of ${reason.group}` : nameOf(reason)}
            </a>
          )}{" "}
          <span class="tag">{reason.code}</span> {reason.message} <span class="quiet">{reason.remedy}</span>
        </li>
      ))}
      {waiting.length > MAX_REASONS && (
        <li class="quiet">
          And {plural(waiting.length - MAX_REASONS, "more reason")}. Choose a group to see its own.
        </li>
      )}
      {notes.map((note) => (
        <li key={note}>{note}</li>
      ))}
    </ul>
  );
}
