import type { ComponentChildren, VNode } from "preact";
import { sentence } from "../words.js";
import { Message } from "./text.js";

interface PanelProps {
  title: string;
  id?: string;
  /** This is shown beside the title. It may be a legend, a count or filters. */
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel({ title, id, aside, children }: PanelProps): VNode {
  return (
    <section class="panel" id={id} aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty">{children}</p>;
}

export function Missing({ children, back }: { children: ComponentChildren; back?: VNode }): VNode {
  return (
    <div class="empty">
      <h1>Nothing to show</h1>
      <p>{children}</p>
      {back ?? <a href="/">See all jobs</a>}
    </div>
  );
}

/** Stands in for a view until its first answer arrives. */
export function Pending({ refusal }: { refusal?: string }): VNode {
  return refusal ? (
    <Missing>
      <Message text={sentence(refusal)} />
    </Missing>
  ) : (
    <Empty>Loading…</Empty>
  );
}

/** Shows a list of named values, and leaves out those that are absent. */
export function Facts({ of, inline }: { of: Record<string, ComponentChildren>; inline?: boolean }): VNode {
  return (
    <dl class={inline ? "facts inline" : "facts"}>
      {Object.entries(of)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
