import type { VNode } from "preact";
import { jobDecisions } from "../../../client/wording.js";
import type { GroupReport } from "../../../model/report.js";
import type { Scope } from "../data/api.js";
import { Empty, Panel } from "../parts/panel.js";
import { ReasonList, useReasons } from "../parts/waiting.js";

const MAX_LINES = 50;

/** Shows why tasks wait, and what Drover did for them. */
export function JobExplanations({ scope, groups }: { scope: Scope; groups: GroupReport[] }): VNode {
  const reasons = useReasons(scope, groups.some(mayWait));
  const decisions = jobDecisions(groups).slice(0, MAX_LINES);
  return (
    <div class="stack">
      {reasons.waiting.length > 0 && (
        <Panel title="Why tasks wait">
          <ReasonList scope={scope} reasons={reasons} />
        </Panel>
      )}
      {(decisions.length > 0 || reasons.waiting.length === 0) && (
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

/** A running task of a group that speculates may have a copy that waits. */
function mayWait({ counts, stragglers }: GroupReport): boolean {
  const mayCopy = stragglers?.action === "speculate" && stragglers.thresholdMs !== undefined;
  return Boolean(counts.waiting || counts.blocked || (counts.running && mayCopy));
}
