import type { VNode } from "preact";
import { describeParents } from "../../../client/wording.js";
import type { BlockedBy, Why } from "../../../model/report.js";
import { plural } from "../../../model/units.js";
import { call, type Scope } from "../data/api.js";
import { useLive } from "../data/live.js";
import { taskPath } from "../location.js";
import { nameOf } from "../words.js";
import { Message } from "./text.js";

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
  // Among a job's many tasks, some are always just starting or ending, and their rows would only flicker.
  const waiting = value?.waiting.filter(({ code }) => code !== "starting" || scope.index !== undefined) ?? [];
  return anyWaits && value && waiting.length > 0 ? { ...value, waiting } : NO_REASONS;
}

export function ParentLinks({ job, parents }: { job: string; parents: BlockedBy }): VNode {
  return (
    <span>
      {parents.map((parent, at) => (
        <span key={parent.group}>
          {at > 0 && "; "}
          <a href={taskPath(job, parent)}>{describeParents(parent)}</a>
        </span>
      ))}
    </span>
  );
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
          <span class="tag">{reason.code}</span> {reason.message}{" "}
          <span class="quiet">
            <Message text={reason.remedy} />
          </span>
          {reason.blockedBy?.length ? (
            <p>
              Blocked by <ParentLinks job={scope.job} parents={reason.blockedBy} />
            </p>
          ) : null}
        </li>
      ))}
      {waiting.length > MAX_REASONS && (
        <li class="quiet">
          And {plural(waiting.length - MAX_REASONS, "more reason")}. Choose a group to see its own.
        </li>
      )}
      {notes.map((note) => (
        <li key={note}>
          <Message text={note} />
        </li>
      ))}
    </ul>
  );
}
