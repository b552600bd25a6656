import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { labelOf, span } from "../../../client/wording.js";
import { describeSize } from "../../../model/resources.js";
import { formatMiB, plural } from "../../../model/units.js";
import { navigate, taskPath } from "../location.js";
import { State } from "../parts/marks.js";
import { describeCause, nameOf, placeOf, shorten, toneOf } from "../words.js";
import type { Figure, Mark } from "./figure.js";
import { Plot } from "./plot.js";

const STEPS = new Map([
  ["ArrowRight", 1],
  ["ArrowLeft", -1],
]);

/** A click waits this long, because it may be the first half of a double-click, which zooms out. */
const DOUBLE_CLICK_MS = 300;
const MAX_ITEM_CHARACTERS = 120;

const isSame = (a: Mark, b: Mark): boolean =>
  a.attempt.number === b.attempt.number && a.task.index === b.task.index && a.task.group === b.task.group;

/** Shows a figure. The user can point at its attempts or step through them with the arrow keys, and open one. */
export function Chart({ job, title, figure }: { job: string; title: string; figure: Figure }): VNode {
  const canvas = useRef<HTMLDivElement>(null);
  const plot = useRef<Plot | undefined>(undefined);
  const [pointed, setPointed] = useState<Mark>();
  const [isZoomed, setZoomed] = useState(false);
  const opening = useRef<number | undefined>(undefined);
  const at = pointed ? figure.marks.findIndex((mark) => isSame(mark, pointed)) : -1;
  const mark = figure.marks[at];

  useEffect(() => {
    if (!canvas.current) return undefined;
    const made = new Plot(canvas.current, figure, setZoomed);
    plot.current = made;
    const redraw = (): void => made.show();
    // A redraw may change the size, which must not happen inside the observer's own callback.
    const observer = new ResizeObserver(() => setTimeout(() => plot.current?.show()));
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    observer.observe(canvas.current);
    scheme.addEventListener("change", redraw);
    return () => {
      clearTimeout(opening.current);
      observer.disconnect();
      scheme.removeEventListener("change", redraw);
      plot.current = undefined;
      made.destroy();
    };
  }, []);
  useEffect(() => plot.current?.show(figure), [figure]);

  const open = (chosen: Mark | undefined): void =>
    chosen && navigate(taskPath(job, chosen.task, chosen.attempt.number));
  const click = ({ clientX, clientY, detail: clicks }: MouseEvent): void => {
    const chosen = plot.current?.markAt(clientX, clientY);
    clearTimeout(opening.current);
    if (clicks > 1) plot.current?.zoomTo();
    else opening.current = setTimeout(() => open(chosen), DOUBLE_CLICK_MS);
  };
  const press = (event: KeyboardEvent): void => {
    const step = STEPS.get(event.key);
    if (event.key === "Enter" && event.target === event.currentTarget) open(mark);
    if (event.key === "Escape") setPointed(undefined);
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    setPointed(figure.marks.at((at < 0 ? Math.min(step, 0) : at + step) % figure.marks.length));
  };
  const box = mark && plot.current?.rectangleOf(mark.outline ?? mark);
  const isOnRight = box && box.x > (canvas.current?.clientWidth ?? 0) / 2;
  return (
    <div
      class={mark ? "chart pointing" : "chart"}
      role="application"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it takes the arrow keys and Enter
      tabIndex={0}
      aria-label={`${title} of ${plural(figure.marks.length, "attempt")}. The arrow keys choose one, and Enter opens it.`}
      onKeyDown={press}
      onBlur={() => setPointed(undefined)}
      onPointerMove={(event) => setPointed(plot.current?.markAt(event.clientX, event.clientY))}
      onPointerLeave={() => setPointed(undefined)}
      onClick={click}
    >
      <div ref={canvas} />
      {isZoomed && (
        <button
          type="button"
          onClick={(event) => {
            event.stopPropagation();
            plot.current?.zoomTo();
          }}
        >
          Reset zoom
        </button>
      )}
      <div aria-live="polite">
        {box && (
          <>
            <span
              class="ring"
              style={{
                left: `${box.x}px`,
                top: `${box.y}px`,
                width: `${box.width}px`,
                height: `${box.height}px`,
              }}
            />
            <div
              class="tip"
              style={{
                top: `${box.y - 8}px`,
                [isOnRight ? "right" : "left"]: isOnRight
                  ? `calc(100% - ${box.x}px)`
                  : `${Math.max(0, box.x)}px`,
              }}
            >
              <Tip {...mark} />
            </div>
          </>
        )}
      </div>
    </div>
  );
}

function Tip({ task, attempt }: Mark): VNode {
  const { number, startedAt, endedAt, peakMiB, speculative } = attempt;
  return (
    <>
      <p>
        <strong>{nameOf(task)}</strong> attempt {number}
        {speculative && ", a copy"}
      </p>
      <p>{shorten(labelOf(task), MAX_ITEM_CHARACTERS)}</p>
      <p>
        <State tone={toneOf(attempt)}>{describeCause(attempt)}</State>{" "}
        {startedAt && `${endedAt ? "after" : "for"} ${span(startedAt, endedAt, Date.now())}`}
      </p>
      <p class="quiet">
        {describeSize(attempt)}
        {peakMiB !== undefined && `, peak ${formatMiB(peakMiB)}`}, on {placeOf(attempt)}
      </p>
    </>
  );
}
