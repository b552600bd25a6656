import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { count, labelOf, span } from "../../../client/wording.js";
import type { TaskReport } from "../../../model/report.js";
import { formatMiB, plural } from "../../../model/units.js";
import { setQuery, taskPath, useLocation } from "../location.js";
import { Choice, matches, Search } from "../parts/filters.js";
import { State } from "../parts/marks.js";
import { Empty, Panel } from "../parts/panel.js";
import { type Column, Table } from "../parts/table.js";
import { describeCause, isNotable, nameOf, placeOf, toneOf } from "../words.js";

const PAGE_TASKS = 25;
const LATEST_ATTEMPTS = 4;
const FILTERS = new Map<string, (task: TaskReport) => boolean>([
  ["all", () => true],
  ["failed", ({ state }) => state === "failed"],
  ["retried", ({ attempts }) => attempts.length > 1],
  ["running", ({ state }) => state === "running"],
  ["waiting", ({ state }) => state === "waiting" || state === "blocked"],
]);

/** Sorts the tasks that need attention first. */
function rankOf(task: TaskReport): number {
  return task.state === "failed" ? 0 : isNotable(task) ? 1 : task.state === "running" ? 2 : 3;
}

export function JobTasks({ job, tasks, total }: { job: string; tasks: TaskReport[]; total: number }): VNode {
  const { searchParams } = useLocation();
  const show = searchParams.get("show") ?? "all";
  const text = searchParams.get("find") ?? "";
  const chosen = useMemo(
    () =>
      tasks
        .filter(FILTERS.get(show) ?? Boolean)
        .filter((task) => !text || matches(text, nameOf(task), labelOf(task), ...task.attempts.map(placeOf)))
        .sort((a, b) => rankOf(a) - rankOf(b)),
    [tasks, show, text],
  );
  const pages = Math.ceil(chosen.length / PAGE_TASKS);
  const page = Math.max(1, Math.min(pages, Math.floor(Number(searchParams.get("page"))) || 1));
  const rows = chosen.slice((page - 1) * PAGE_TASKS, page * PAGE_TASKS);
  const filters = (
    <div class="filters">
      <Choice
        label="Show"
        options={[...FILTERS.keys()]}
        chosen={show}
        onChoose={(option) => setQuery({ show: option, page: undefined })}
      />
      <Search label="Task, item or node" text={text} onType={(find) => setQuery({ find, page: undefined })} />
    </div>
  );
  return (
    <Panel title="Tasks" aside={filters}>
      {rows.length > 0 ? (
        <Table columns={columnsOf(job, rows)} rows={rows} keyOf={nameOf} />
      ) : (
        <Empty>{tasks.length < total ? "Loading…" : "No task matches."}</Empty>
      )}
      <footer>
        <span class="quiet">
          {plural(chosen.length, "task")}
          {tasks.length < total && ` (read ${count(tasks.length)} of ${count(total)} so far)`}
        </span>
        {pages > 1 && (
          <>
            <span class="quiet">
              Page {count(page)} of {count(pages)}
            </span>
            <button type="button" disabled={page === 1} onClick={() => setQuery({ page: String(page - 1) })}>
              Previous
            </button>
            <button
              type="button"
              disabled={page === pages}
              onClick={() => setQuery({ page: String(page + 1) })}
            >
              Next
            </button>
          </>
        )}
      </footer>
    </Panel>
  );
}

function columnsOf(job: string, rows: TaskReport[]): Column<TaskReport>[] {
  const item: Column<TaskReport> = { title: "Item", class: "wide name", cell: labelOf };
  return [
    { title: "Task", class: "name", cell: (task) => <a href={taskPath(job, task)}>{nameOf(task)}</a> },
    ...(rows.some(labelOf) ? [item] : []),
    { title: "State", cell: ({ state }) => <State tone={state} /> },
    { title: "Attempts", class: "grow", cell: (task) => <Attempts {...task} /> },
    { title: "Node", class: "wide name", cell: ({ attempts }) => attempts.slice(-1).map(placeOf) },
    {
      title: "Used / given",
      class: "number wide",
      cell: ({ attempts }) =>
        attempts
          .slice(-1)
          .map(
            ({ peakMiB, memoryMiB }) =>
              `${peakMiB === undefined ? "–" : formatMiB(peakMiB)} / ${formatMiB(memoryMiB)}`,
          ),
    },
    {
      title: "Time",
      class: "number wide",
      cell: ({ attempts }) =>
        attempts.slice(-1).map(({ startedAt, endedAt }) => startedAt && span(startedAt, endedAt, Date.now())),
    },
  ];
}

function Attempts({ attempts }: TaskReport): VNode {
  return (
    <span class="chain">
      {attempts.length > LATEST_ATTEMPTS && (
        <span class="quiet">{attempts.length - LATEST_ATTEMPTS} earlier</span>
      )}
      {attempts.slice(-LATEST_ATTEMPTS).map((attempt) => (
        <span key={attempt.number} class={`tag tone-${toneOf(attempt)}`} title={attempt.detail}>
          {describeCause(attempt)}
        </span>
      ))}
    </span>
  );
}
