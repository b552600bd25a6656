import { useEffect } from "preact/hooks";
import { Cell, useCell } from "./data/cell.js";
import type { TaskName } from "./words.js";

const current = new Cell(location.href);
/** A view may take this long to reach its full height. */
const SETTLING_MS = 5000;

type Query = Record<string, string | undefined>;

export function jobPath(job: string, group?: string): string {
  return `/jobs/${encodeURIComponent(job)}${group === undefined ? "" : `?${new URLSearchParams({ group })}`}`;
}

/** Returns the path of the present view with some of its filters changed. */
export function pathWith(changes: Query): string {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  return url.pathname + url.search;
}

/** Returns the path that narrows a job's view to a group. The table keeps the filters that still make sense. */
export function groupPath(group: string | undefined): string {
  return pathWith({ group, page: undefined, like: undefined });
}

export function taskPath(job: string, { group, index }: TaskName, attempt?: number): string {
  return `${jobPath(job)}/tasks/${encodeURIComponent(group)}:${index}${attempt ? `?attempt=${attempt}` : ""}`;
}

export function navigate(path: string): void {
  const before = location.pathname;
  history.replaceState({ scrollY }, "");
  history.pushState(null, "", path);
  current.set(location.href);
  if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
  else if (location.pathname !== before) scrollTo(0, 0);
}

/** Keeps a view's filters in its URL, without adding an entry to the history for each change. */
export function setQuery(changes: Query): void {
  history.replaceState(history.state, "", pathWith(changes));
  current.set(location.href);
}

/** The browser restores the position before a view has its data, so this does it again as the view grows. */
function restoreScroll(): void {
  const wanted: number | undefined = history.state?.scrollY;
  if (wanted === undefined) return;
  const observer = new ResizeObserver(() => scrollTo(0, wanted));
  const signal = AbortSignal.timeout(SETTLING_MS);
  const stop = (): void => observer.disconnect();
  observer.observe(document.body);
  signal.addEventListener("abort", stop);
  for (const type of ["wheel", "pointerdown", "keydown", "popstate"])
    addEventListener(type, stop, { signal });
}

export function useLocation(): URL {
  return new URL(useCell(current));
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Drover`;
  }, [title]);
}

/** A plain click on a link changes the view in place. Any other kind of click is left to the browser. */
export function followLinks(): void {
  addEventListener("popstate", () => {
    current.set(location.href);
    restoreScroll();
  });
  addEventListener("click", (event) => {
    const path = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
    if (!path || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(path);
  });
}
