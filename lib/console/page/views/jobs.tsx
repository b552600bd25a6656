import type { VNode } from "preact";
import { count, span, successes } from "../../../client/wording.js";
import { type JobSummary, jobStateSchema } from "../../../model/report.js";
import type { RequestOf } from "../../../model/routes.js";
import { call } from "../data/api.js";
import { useLive, useSettled } from "../data/live.js";
import { jobPath, setQuery, useLocation, useTitle } from "../location.js";
import { Choice, Search } from "../parts/filters.js";
import { JobStatus, Progress } from "../parts/marks.js";
import { Empty } from "../parts/panel.js";
import { type Column, Table } from "../parts/table.js";
import { Name } from "../parts/text.js";
import { moment } from "../words.js";

const PAGE_JOBS = 100;
/** With a filter, each call looks through 2,000 jobs and may find none, so a page makes up to this many. */
const CALLS_PER_PAGE = 50;
const MAX_PAGES = 100;
/** A filter may have to look through every job, so its list is refreshed less often. */
const FILTERED_PAUSE_MS = 3000;

const COLUMNS: Column<JobSummary>[] = [
  {
    title: "Job",
    class: "row-title",
    cell: ({ id, name }) => (
      <a href={jobPath(id)}>
        <Name text={name} />
      </a>
    ),
  },
  { title: "Id", class: "wide", cell: ({ id }) => <code class="quiet">{id}</code> },
  { title: "State", cell: (job) => <JobStatus {...job} /> },
  { title: "Progress", class: "grow", cell: ({ counts }) => <Progress counts={counts} /> },
  {
    title: "Succeeded",
    class: "number",
    cell: ({ counts }) => successes(counts),
  },
  { title: "Failed", class: "number wide", cell: ({ counts: { failed } }) => failed && count(failed) },
  { title: "User", class: "wide", cell: ({ user }) => user },
  { title: "Class", class: "wide", cell: (job) => job.class },
  { title: "Submitted", class: "wide", cell: ({ submittedAt }) => moment(submittedAt) },
  {
    title: "Time",
    class: "number wide",
    cell: ({ submittedAt, endedAt }) => span(submittedAt, endedAt, Date.now()),
  },
];

export function JobsView(): VNode {
  useTitle("Jobs");
  const { searchParams } = useLocation();
  const state = jobStateSchema.safeParse(searchParams.get("state")).data;
  const text = searchParams.get("find") ?? "";
  const search = useSettled(text.trim()) || undefined;
  const pages = Math.min(MAX_PAGES, Math.max(1, Math.floor(Number(searchParams.get("pages"))) || 1));
  const { value, refusal, isStale } = useLive(
    JSON.stringify([state, search, pages]),
    (signal) => readJobs({ state, search }, pages, signal),
    () => (state || search ? FILTERED_PAUSE_MS : undefined),
  );
  const { jobs = [], hasOlder } = value ?? {};
  return (
    <>
      <div class="heading">
        <h1>Jobs</h1>
        <div class="filters">
          <Choice
            label="State"
            options={["all", ...jobStateSchema.options]}
            chosen={state ?? "all"}
            onChoose={(option) =>
              setQuery({ state: option === "all" ? undefined : option, pages: undefined })
            }
          />
          <Search
            label="Name, id, user or class"
            text={text}
            onType={(find) => setQuery({ find, pages: undefined })}
          />
        </div>
      </div>
      <section class="panel" aria-label="Jobs" aria-busy={isStale}>
        {jobs.length > 0 ? (
          <Table columns={COLUMNS} rows={jobs} keyOf={({ id }) => id} />
        ) : isStale || refusal ? (
          <Empty>{refusal ?? "Loading…"}</Empty>
        ) : state || search ? (
          <Empty>{hasOlder ? "No recent job matches." : "No job matches."}</Empty>
        ) : (
          <Empty>
            No jobs yet. Submit one with <code>drover submit job.yaml</code>.
          </Empty>
        )}
        {hasOlder && pages < MAX_PAGES && (
          <footer>
            <span class="quiet">There may be older jobs.</span>
            <button type="button" onClick={() => setQuery({ pages: String(pages + 1) })}>
              Look further back
            </button>
          </footer>
        )}
      </section>
    </>
  );
}

async function readJobs(
  filters: Pick<RequestOf<"jobs">, "state" | "search">,
  pages: number,
  signal: AbortSignal,
): Promise<{ jobs: JobSummary[]; hasOlder: boolean }> {
  const jobs: JobSummary[] = [];
  let after: string | undefined;
  for (let calls = 0; calls < pages * CALLS_PER_PAGE && jobs.length < pages * PAGE_JOBS; calls++) {
    signal.throwIfAborted();
    const page = await call("jobs", {
      ...filters,
      after,
      limit: Math.min(PAGE_JOBS, pages * PAGE_JOBS - jobs.length),
    });
    jobs.push(...page.jobs);
    after = page.next;
    if (after === undefined) break;
  }
  return { jobs, hasOlder: after !== undefined };
}
