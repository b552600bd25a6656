import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { jobDecisions } from "../../../client/wording.js";
import type { GroupReport, TaskReport } from "../../../model/report.js";
import { plural } from "../../../model/units.js";
import { taskPath } from "../location.js";
import type { Scope } from "../parts/job-control.js";
import { Empty, Panel } from "../parts/panel.js";
import { ReasonList, useReasons } from "../parts/waiting.js";
import { nameOf, sentence } from "../words.js";

const MAX_LINES = 50;

interface JobExplanationsProps {
  scope: Scope;
  groups: GroupReport[];
  tasks: TaskReport[];
}

/** Shows why tasks failed, why they wait, and what Drover did for them. */
export function JobExplanations({ scope, groups, tasks }: JobExplanationsProps): VNode {
  const reasons = useReasons(
    scope,
    groups.some(({ counts }) => counts.waiting || counts.blocked),
  );
  const failures = useMemo(() => failuresOf(tasks).slice(0, MAX_LINES), [tasks]);
  const decisions = jobDecisions(groups).slice(0, MAX_LINES);
  return (
    <div class="stack">
      {failures.length > 0 && (
        <Panel title="Why tasks failed">
          <ul class="notes">
            {failures.map(({ first, alike }) => (
              <li key={nameOf(first)}>
                <a href={taskPath(scope.job, first)}>
                  {alike > 1 ? `${plural(alike, "task")} of ${first.group}` : nameOf(first)}
                </a>{" "}
                {first.reason && sentence(first.reason)}
              </li>
            ))}
          </ul>
        </Panel>
      )}
      {reasons.waiting.length > 0 && (
        <Panel title="Why tasks wait">
          <ReasonList scope={scope} reasons={reasons} />
        </Panel>
      )}
      {(decisions.length > 0 || failures.length + reasons.waiting.length === 0) && (
        <Panel title="What Drover did">
          {decisions.length > 0 ? (
            <ul class="notes">
              {decisions.map((decision) => (
                <li key={decision}>{decision}</li>
              ))}
            </ul>
          ) : (
            <Empty>No task that has ended needed more resources, a replacement or another node.</Empty>
          )}
        </Panel>
      )}
    </div>
  );
}

/** Gathers the tasks of one group that failed for the same reason. */
function failuresOf(tasks: TaskReport[]): { first: TaskReport; alike: number }[] {
  const failures = new Map<string, { first: TaskReport; alike: number }>();
  for (const task of tasks.filter(({ state }) => state === "failed")) {
    const key = JSON.stringify([task.group, task.reason]);
    const { first = task, alike = 0 } = failures.get(key) ?? {};
    failures.set(key, { first, alike: alike + 1 });
  }
  return [...failures.values()];
}
