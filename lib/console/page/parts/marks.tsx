import type { VNode } from "preact";
import { count, reusedSuffix, STATE_ORDER } from "../../../client/wording.js";
import type { Counts, JobSummary } from "../../../model/report.js";

/** Shows a state or a cause as a dot of its colour, followed by its name. */
export function State({ tone, children = tone }: { tone: string; children?: string }): VNode {
  return <span class={`state tone-${tone}`}>{children}</span>;
}

export function JobStatus({ state, held }: JobSummary): VNode {
  return held ? <State tone="warning">held</State> : <State tone={state} />;
}

function present(counts: Counts): { state: string; tasks: number; words: string }[] {
  return STATE_ORDER.flatMap((state) => {
    const tasks = counts[state];
    return tasks ? [{ state, tasks, words: `${count(tasks)} ${state}` }] : [];
  });
}

export function Progress({ counts }: { counts: Counts }): VNode {
  const parts = present(counts);
  const label = parts.map(({ words }) => words).join(", ");
  return (
    <span class="bar" role="img" aria-label={label} title={label}>
      {parts.map(({ state, tasks }) => (
        <span key={state} class={`tone-${state}`} style={{ flexGrow: tasks }} />
      ))}
    </span>
  );
}

export function CountList({ counts, cached }: { counts: Counts; cached?: number }): VNode {
  return (
    <p class="legend">
      {present(counts).map(({ state, words }) => (
        <State key={state} tone={state}>
          {words + (state === "succeeded" ? reusedSuffix({ cached }) : "")}
        </State>
      ))}
    </p>
  );
}

/** Shows a fraction as a bar with a label. `mark` is another fraction to compare it with. */
export function Meter({
  fraction,
  mark,
  children,
}: {
  fraction: number;
  mark?: number;
  children: string;
}): VNode {
  const share = (part: number): string => `${Math.min(1, part || 0) * 100}%`;
  return (
    <span class="meter">
      <span class="bar">
        <span class="tone-running" style={{ width: share(fraction), minWidth: 0 }} />
        {mark !== undefined && <i style={{ left: share(mark) }} />}
      </span>
      <span>{children}</span>
    </span>
  );
}
