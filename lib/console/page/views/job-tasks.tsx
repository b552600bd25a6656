import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import { count, labelOf, mainAttempt, span } from "../../../client/wording.js";
import type { AttemptReport, JobReport, TaskReport } from "../../../model/report.js";
import { NEW_TASK } from "../../../model/reuse.js";
import { formatMiB, plural } from "../../../model/units.js";
import type { Failure } from "../data/failures.js";
import { setQuery, taskPath, useLocation } from "../location.js";
import { Choice, matches, Search } from "../parts/filters.js";
import { State } from "../parts/marks.js";
import { Empty, Panel } from "../parts/panel.js";
import { type Column, Table } from "../parts/table.js";
import { Name } from "../parts/text.js";
import {
  describeAwaitedLists,
  describeCause,
  isNotable,
  nameOf,
  placeOf,
  shorten,
  toneOf,
} from "../words.js";

const PAGE_TASKS = 25;
const LATEST_ATTEMPTS = 4;
const FILTERS = new Map<string, (task: TaskReport) => boolean>([
  ["all", () => true],
  ["failed", ({ state }) => state === "failed"],
  ["retried", ({ attempts }) => attempts.length > 1],
  ["reused", ({ cached }) => cached === true],
  ["running", ({ state }) => state === "running"],
  ["waiting", ({ state }) => state === "waiting" || state === "blocked"],
]);

/** Sorts the tasks that need attention first. */
function rankOf(task: TaskReport): number {
  return task.state === "failed" ? 0 : isNotable(task) ? 1 : task.state === "running" ? 2 : 3;
}

interface JobTasksProps {
  job: JobReport;
  tasks: TaskReport[];
  failures: Failure[];
  total: number;
}

export function JobTasks({ job, tasks, failures, total }: JobTasksProps): VNode {
  const { searchParams } = useLocation();
  const show = searchParams.get("show") ?? "all";
  const text = searchParams.get("find") ?? "";
  const like = searchParams.get("like");
  const failure = like ? failures.find((one) => one.tasks.some((task) => nameOf(task) === like)) : undefined;
  const chosen = useMemo(
    () =>
      (like ? (failure?.tasks ?? []) : tasks)
        .filter(FILTERS.get(show) ?? Boolean)
        .filter((task) => !text || matches(text, nameOf(task), labelOf(task), ...task.attempts.map(placeOf)))
        .sort((a, b) => rankOf(a) - rankOf(b)),
    [tasks, like, failure, show, text],
  );
  const pages = Math.ceil(chosen.length / PAGE_TASKS);
  const page = Math.max(1, Math.min(pages, Math.floor(Number(searchParams.get("page"))) || 1));
  const rows = chosen.slice((page - 1) * PAGE_TASKS, page * PAGE_TASKS);
  const filters = (
    <div class="filters">
      {like && (
        <button
          type="button"
          aria-pressed
          title="Remove this filter"
          onClick={() => setQuery({ like: undefined, page: undefined })}
        >
          Failed like {shorten(like, 32)} ×
        </button>
      )}
      <Choice
        label="Show"
        options={[...FILTERS.keys()].filter((option) => option !== "reused" || job.cached)}
        chosen={show}
        onChoose={(option) => setQuery({ show: option, like: undefined, page: undefined })}
      />
      <Search label="Task, item or node" text={text} onType={(find) => setQuery({ find, page: undefined })} />
    </div>
  );
  return (
    <Panel title="Tasks" id="tasks" aside={filters}>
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

function columnsOf(job: JobReport, rows: TaskReport[]): Column<TaskReport>[] {
  const item: Column<TaskReport> = { title: "Item", cell: (task) => <Name text={labelOf(task)} /> };
  const unexpanded = new Map(job.groups.map((group) => [group.name, describeAwaitedLists(group)]));
  const ofAttempt =
    (cell: (attempt: AttemptReport) => ComponentChildren): Column<TaskReport>["cell"] =>
    (task) => {
      const attempt = mainAttempt(task);
      return attempt && cell(attempt);
    };
  return [
    {
      title: "Task",
      cell: (task) => (
        <a href={taskPath(job.id, task)}>
          <Name text={nameOf(task)} />
        </a>
      ),
    },
    ...(rows.some(labelOf) ? [item] : []),
    { title: "State", cell: ({ state }) => <State tone={state} /> },
    {
      title: "Attempts",
      class: "grow wide",
      cell: (task) => <Attempts task={task} note={unexpanded.get(task.group) ?? task.change} />,
    },
    { title: "Node", class: "wide", cell: ofAttempt((attempt) => <Name text={placeOf(attempt)} />) },
    {
      title: "Used / given",
      class: "number wide",
      cell: ofAttempt(
        ({ peakMiB, memoryMiB }) =>
          `${peakMiB === undefined ? "–" : formatMiB(peakMiB)} / ${formatMiB(memoryMiB)}`,
      ),
    },
    {
      title: "Time",
      class: "number wide",
      cell: ofAttempt(({ startedAt, endedAt }) => startedAt && span(startedAt, endedAt, Date.now())),
    },
  ];
}

function Attempts({ task: { attempts, cached }, note }: { task: TaskReport; note?: string }): VNode {
  if (cached) return <span class="tag tone-reused">reused</span>;
  return (
    <>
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
      {note && note !== NEW_TASK && <p class="quiet remark">{note}</p>}
    </>
  );
}
