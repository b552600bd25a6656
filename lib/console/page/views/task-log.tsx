import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { call } from "../data/api.js";
import { useLive } from "../data/live.js";
import { LogReader } from "../data/log-reader.js";
import type { Scope } from "../parts/job-control.js";
import { Empty, Panel } from "../parts/panel.js";

export function TaskLog({ scope, attempt }: { scope: Required<Scope>; attempt: number }): VNode {
  const [reader] = useState(() => new LogReader());
  const { value: log, refusal } = useLive(
    String(attempt),
    async () => reader.add(await call("logs", { ...scope, attempt, after: reader.after })),
    ({ complete }) => (complete ? Number.POSITIVE_INFINITY : undefined),
  );
  const box = useRef<HTMLPreElement>(null);
  // The view follows the end of the log until the reader scrolls away from it.
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (follows.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [log?.text]);
  const aside = log?.shortened && (
    <span class="quiet">
      Only the end. <code>drover logs</code> prints the rest.
    </span>
  );
  return (
    <Panel title={`Log of attempt ${attempt}`} aside={aside}>
      {log?.text ? (
        <pre
          class="log"
          ref={box}
          onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
            follows.current = scrollHeight - scrollTop - clientHeight < 20;
          }}
        >
          {log.text}
        </pre>
      ) : (
        <Empty>{refusal ?? (log?.complete ? "It printed nothing." : "Nothing yet.")}</Empty>
      )}
    </Panel>
  );
}
