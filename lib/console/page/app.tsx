import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { outage, paused } from "./data/api.js";
import { useCell } from "./data/cell.js";
import { useLocation } from "./location.js";
import { Missing } from "./parts/panel.js";
import { Message } from "./parts/text.js";
import { CapacityView } from "./views/capacity.js";
import { JobView } from "./views/job.js";
import { JobFileView } from "./views/job-file.js";
import { JobsView } from "./views/jobs.js";
import { TaskView } from "./views/task.js";
import { UsageView } from "./views/usage.js";

const SECTIONS = { "/": "Jobs", "/capacity": "Capacity", "/usage": "Usage" };

export function App(): VNode {
  const { pathname } = useLocation();
  const lost = useCell(outage);
  const pausedNotice = useCell(paused);
  const main = useRef<HTMLElement>(null);
  // The link that was followed is gone, so the keyboard's focus moves to the top of the new view.
  useEffect(() => main.current?.focus({ preventScroll: true }), [pathname]);
  const section = pathname in SECTIONS ? pathname : "/";
  const [status, tone] = lost
    ? ["Not connected", "failed"]
    : pausedNotice
      ? ["Paused", "warning"]
      : ["Live", "succeeded"];
  return (
    <>
      <header class="top">
        <nav aria-label="Views">
          <span class="brand">
            <img src="/icon.svg" alt="" width="20" height="20" />
            Drover
          </span>
          {Object.entries(SECTIONS).map(([path, name]) => (
            <a key={path} href={path} aria-current={path === section ? "page" : undefined}>
              {name}
            </a>
          ))}
          <span role="status" class={`state connection tone-${tone}`}>
            {status}
          </span>
        </nav>
        {lost && (
          <p role="alert" class="banner tone-failed">
            <strong>Lost the scheduler.</strong> What you see may be out of date; the page keeps trying.{" "}
            <Message text={`${lost.message} ${lost.remedy}`} />
          </p>
        )}
        {pausedNotice && !lost && (
          <p role="alert" class="banner tone-warning">
            <Message text={pausedNotice} />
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
  if (path === "/usage") return <UsageView />;
  const [, job, file, group, index] =
    /^\/jobs\/([^/]+)(?:(\/file)|\/tasks\/([^/]+):(\d+))?$/.exec(path)?.map(decode) ?? [];
  if (job === undefined) return <Missing>The console has no page at {path}.</Missing>;
  if (file) return <JobFileView id={job} />;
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
