import { useEffect } from "preact/hooks";
import { Cell, useCell } from "./data/cell.js";

const current = new Cell(location.href);

export interface TaskName {
  group: string;
  index: number;
}

export function jobPath(job: string, group?: string): string {
  return `/jobs/${encodeURIComponent(job)}${group === undefined ? "" : `?${new URLSearchParams({ group })}`}`;
}

export function taskPath(job: string, { group, index }: TaskName, attempt?: number): string {
  return `${jobPath(job)}/tasks/${encodeURIComponent(group)}:${index}${attempt ? `?attempt=${attempt}` : ""}`;
}

export function navigate(path: string): void {
  const before = location.pathname;
  history.pushState(null, "", path);
  current.set(location.href);
  if (location.pathname !== before) scrollTo(0, 0);
}

/** Keeps a view's filters in its URL, without adding an entry to the history for each change. */
export function setQuery(changes: Record<string, string | undefined>): void {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
  current.set(location.href);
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
  addEventListener("popstate", () => current.set(location.href));
  addEventListener("click", (event) => {
    const path = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
    if (!path || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(path);
  });
}
