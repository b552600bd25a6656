import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import { type Line, type Span, textOf } from "../../../client/terminal.js";

/** The browser lays out only the blocks in view, and a block that has not changed is not drawn again. */
const BLOCK_LINES = 200;
/** Matches are marked only this near to the current one, because a log may have a hundred thousand. */
const MARKED_LINES = 1000;

export interface LogSearch {
  pattern: RegExp;
  /** This is the number of the line with the current match. */
  current: number;
}

interface LogLinesProps {
  lines: readonly Line[];
  /** This is the number of the first line. A line keeps its number when earlier ones are dropped. */
  first: number;
  search?: LogSearch;
}

export function LogLines({ lines, first, search }: LogLinesProps): VNode {
  const end = first + lines.length - (lines.at(-1)?.length ? 0 : 1);
  const blocks: VNode[] = [];
  for (let start = first - (first % BLOCK_LINES); start < end; start += BLOCK_LINES) {
    const from = Math.max(start, first);
    const own = lines.slice(from - first, Math.min(end, start + BLOCK_LINES) - first);
    const isNear = search && Math.abs(search.current - start) < MARKED_LINES;
    blocks.push(<Block key={start} lines={own} first={from} search={isNear ? search : undefined} />);
  }
  return <>{blocks}</>;
}

function Block({ lines, first, search }: LogLinesProps): VNode {
  const all = Array.from({ length: BLOCK_LINES }, (_, at) => lines[at]);
  return useMemo(() => {
    const drawn = lines.flatMap((line, at) => [...drawLine(line, first + at, search), "\n"]);
    return <div style={{ containIntrinsicHeight: `auto ${lines.length}lh` }}>{joinTexts(drawn)}</div>;
  }, [search?.pattern.source, search?.current, ...all]);
}

function drawLine(line: Line, number: number, search: LogSearch | undefined): ComponentChildren[] {
  const drawn: ComponentChildren[] = [];
  let from = 0;
  for (const { index, 0: found } of search ? textOf(line).matchAll(search.pattern) : []) {
    drawn.push(
      ...drawSpans(line, from, index),
      <mark aria-current={number === search?.current}>{drawSpans(line, index, index + found.length)}</mark>,
    );
    from = index + found.length;
  }
  return [...drawn, ...drawSpans(line, from, Number.POSITIVE_INFINITY)];
}

/** Draws the characters of a line between two positions. */
function drawSpans(line: Line, from: number, to: number): ComponentChildren[] {
  let start = 0;
  return line.flatMap(({ text, style }) => {
    const part = text.slice(Math.max(0, from - start), Math.max(0, to - start));
    start += text.length;
    return part === "" ? [] : [style ? styled(part, style) : part];
  });
}

/** The style sheet adjusts the colours, so that they can be read on a light and on a dark page. */
function styled(text: string, { fg, bg, decorations }: NonNullable<Span["style"]>): VNode {
  const classes = [fg && "fg", bg && "bg", ...decorations].filter(Boolean).join(" ");
  return (
    <span class={classes} style={{ "--fg": fg && `rgb(${fg})`, "--bg": bg && `rgb(${bg})` }}>
      {text}
    </span>
  );
}

function joinTexts(parts: ComponentChildren[]): ComponentChildren[] {
  const joined: ComponentChildren[] = [];
  for (const part of parts) {
    if (typeof part === "string" && typeof joined.at(-1) === "string") joined.push(`${joined.pop()}${part}`);
    else joined.push(part);
  }
  return joined;
}
