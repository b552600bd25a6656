import type { VNode } from "preact";
import { span } from "../../../client/wording.js";
import type { ExecutionReport } from "../../../model/report.js";
import { call } from "../data/api.js";
import { useLive } from "../data/live.js";
import type { Scope } from "../parts/job-control.js";
import { State } from "../parts/marks.js";
import { Empty, Panel } from "../parts/panel.js";

/** Step Functions allows few reads of a history, so it is read when the task changes and otherwise seldom. */
const PAUSE_MS = 5000;

interface TaskExecutionsProps {
  scope: Scope;
  /** This value changes whenever the task does. */
  changes: string;
  hasEnded: boolean;
}

export function TaskExecutions({ scope, changes, hasEnded }: TaskExecutionsProps): VNode {
  const { value, refusal } = useLive(
    changes,
    () => call("history", scope),
    ({ executions }) =>
      hasEnded && executions.every(({ status }) => status !== "RUNNING")
        ? Number.POSITIVE_INFINITY
        : PAUSE_MS,
  );
  return (
    <Panel title="Execution">
      {!value?.executions.length && <Empty>{refusal ?? (value ? "It has no execution." : "Loading…")}</Empty>}
      {value?.executions.map((execution) => (
        <Execution key={execution.executionArn} {...execution} />
      ))}
    </Panel>
  );
}

function Execution({ name, executionArn, status, states }: ExecutionReport): VNode {
  const now =
    status === "RUNNING" ? Date.now() : Date.parse(states.at(-1)?.exitedAt ?? states.at(-1)?.enteredAt ?? "");
  const start = Date.parse(states[0]?.enteredAt ?? "");
  const share = (from: number, to: number): string => `${(100 * (to - from)) / Math.max(1, now - start)}%`;
  return (
    <article class="execution" aria-label={name}>
      <header>
        <code title={executionArn}>{name}</code>
        <State tone={status.toLowerCase()} />
      </header>
      {states.map(({ name, enteredAt, exitedAt, input, output, error, cause }, at) => {
        const tone = error ? "failed" : !exitedAt && status === "RUNNING" ? "running" : "succeeded";
        const [entered, exited] = [Date.parse(enteredAt), exitedAt ? Date.parse(exitedAt) : now];
        return (
          <details key={at}>
            <summary>
              <State tone={tone}>{name}</State>
              <span class="track">
                <span
                  class={`tone-${tone}`}
                  style={{ marginLeft: share(start, entered), width: share(entered, exited) }}
                />
              </span>
              <span class="quiet">{span(enteredAt, exitedAt, now)}</span>
            </summary>
            {error && (
              <p class="callout tone-failed">
                {error}
                {cause && `: ${cause}`}
              </p>
            )}
            <div class="pair">
              <Payload title="Input" value={input} />
              <Payload title="Output" value={output} />
            </div>
          </details>
        );
      })}
    </article>
  );
}

function Payload({ title, value }: { title: string; value: unknown }): VNode {
  return (
    <div>
      <h3 class="quiet">{title}</h3>
      <pre>{JSON.stringify(value, null, 2) ?? "None"}</pre>
    </div>
  );
}
