import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Terminal, textOf } from "../../../client/terminal.js";
import { count } from "../../../client/wording.js";
import { plural } from "../../../model/units.js";
import { call, type Scope } from "../data/api.js";
import { downloadLog } from "../data/download.js";
import { useLive } from "../data/live.js";
import { Search } from "../parts/filters.js";
import { LogLines } from "../parts/log-lines.js";
import { Empty, Panel } from "../parts/panel.js";

/** After a page of this many characters, more are probably ready, so the next is read at once. */
const LARGE_PAGE = 100_000;

interface TaskLogProps {
  scope: Required<Scope>;
  attempt: number;
  /** This is shown below the log. */
  children: ComponentChildren;
}

export function TaskLog({ scope, attempt, children }: TaskLogProps): VNode {
  const [terminal] = useState(() => new Terminal());
  const after = useRef<string | undefined>(undefined);
  const { value: page, refusal } = useLive(
    String(attempt),
    async () => {
      const read = await call("logs", { ...scope, attempt, after: after.current });
      for (const piece of read.pieces) terminal.append(piece);
      after.current = read.next;
      return read;
    },
    ({ complete, pieces }) => {
      if (complete) return Number.POSITIVE_INFINITY;
      return pieces.some(({ data }) => data.length > LARGE_PAGE) ? 0 : undefined;
    },
  );
  const { lines, dropped, cutBytes } = terminal;
  const hasText = lines.length > 1 || Boolean(lines[0]?.length);

  const [text, setText] = useState("");
  const [steps, setSteps] = useState(0);
  const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  const found = useMemo(
    () => (text ? lines.flatMap((line, at) => (textOf(line).search(pattern) < 0 ? [] : [dropped + at])) : []),
    [text, page?.next],
  );
  const position = ((steps % found.length) + found.length) % found.length;
  const current = found[position];

  const box = useRef<HTMLPreElement>(null);
  // The view follows the end of the log until the reader scrolls away from it or searches.
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (follows.current && !text) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [page?.next]);
  useLayoutEffect(() => {
    box.current?.querySelector('mark[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
  }, [text, current]);

  const tools = hasText && (
    <form
      class="filters"
      onSubmit={(event) => {
        event.preventDefault();
        setSteps(steps + 1);
      }}
    >
      <Search
        label="Search the log"
        text={text}
        onType={(typed) => {
          setText(typed);
          setSteps(0);
        }}
      />
      {text && (
        <>
          <span role="status" class="quiet">
            {found.length > 0 ? `${count(position + 1)} of ${plural(found.length, "line")}` : "No match"}
          </span>
          <button type="button" aria-label="Previous match" onClick={() => setSteps(steps - 1)}>
            ↑
          </button>
          <button type="submit" aria-label="Next match">
            ↓
          </button>
        </>
      )}
      {/* If a call fails, the page's banner says why. */}
      <button type="button" onClick={() => downloadLog(scope, attempt).catch(() => {})}>
        Download
      </button>
    </form>
  );
  return (
    <Panel title={`Log of attempt ${attempt}`} aside={tools}>
      {hasText ? (
        <pre
          class="log"
          ref={box}
          onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
            follows.current = scrollHeight - scrollTop - clientHeight < 20;
          }}
        >
          <LogLines
            lines={lines}
            first={dropped}
            search={current === undefined ? undefined : { pattern, current }}
          />
        </pre>
      ) : (
        <Empty>{refusal ?? (page?.complete ? "It printed nothing." : "Nothing yet.")}</Empty>
      )}
      {(cutBytes > 0 || dropped > 0 || children) && (
        <footer>
          <span class="quiet">
            {cutBytes > 0 && `The middle of this log was not kept: ${plural(cutBytes, "byte")}. `}
            {dropped > 0 &&
              `The page leaves out the first ${plural(dropped, "line")}, which the download has.`}
          </span>
          {children}
        </footer>
      )}
    </Panel>
  );
}
