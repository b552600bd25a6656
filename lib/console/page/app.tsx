import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { outage } from "./data/api.js";
import { useCell } from "./data/cell.js";
import { useLocation } from "./location.js";
import { Missing } from "./parts/panel.js";
import { CapacityView } from "./views/capacity.js";
import { JobView } from "./views/job.js";
import { JobsView } from "./views/jobs.js";
import { TaskView } from "./views/task.js";

export function App(): VNode {
  const { pathname } = useLocation();
  const lost = useCell(outage);
  const main = useRef<HTMLElement>(null);
  // The link that was followed is gone, so the keyboard's focus moves to the top of the new view.
  useEffect(() => main.current?.focus({ preventScroll: true }), [pathname]);
  const atCapacity = pathname === "/capacity";
  return (
    <>
      <header class="top">
        <nav aria-label="Views">
          <span class="brand">
            <img src="/icon.svg" alt="" width="20" height="20" />
            Drover
          </span>
          <a href="/" aria-current={atCapacity ? undefined : "page"}>
            Jobs
          </a>
          <a href="/capacity" aria-current={atCapacity ? "page" : undefined}>
            Capacity
          </a>
          <span role="status" class={`state connection tone-${lost ? "failed" : "succeeded"}`}>
            {lost ? "Not connected" : "Live"}
          </span>
        </nav>
        {lost && (
          <p role="alert" class="banner">
            <strong>Lost the scheduler.</strong> What you see may be out of date; the page keeps trying.{" "}
            {lost.message} {lost.remedy}
          </p>
        )}
      </header>
      <main key={pathname} ref={main} tabIndex={-1}>
        {viewAt(pathname)}
      </main>
    </>
  );
}

function viewAt(path: string): VNode {
  if (path === "/" || path === "/jobs") return <JobsView />;
  if (path === "/capacity") return <CapacityView />;
  const [, job, group, index] = /^\/jobs\/([^/]+)(?:\/tasks\/([^/]+):(\d+))?$/.exec(path)?.map(decode) ?? [];
  if (job === undefined) return <Missing>The console has no page at {path}.</Missing>;
  return group === undefined ? (
    <JobView id={job} />
  ) : (
    <TaskView job={job} group={group} index={Number(index)} />
  );
}

function decode(part: string | undefined): string | undefined {
  try {
    return part && decodeURIComponent(part);
  } catch {
    return part;
  }
}
