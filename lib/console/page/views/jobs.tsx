import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { count, span, tally } from "../../../client/wording.js";
import { type JobState, type JobSummary, jobStateSchema } from "../../../model/report.js";
import { call } from "../data/api.js";
import { useLive } from "../data/live.js";
import { jobPath, setQuery, useLocation, useTitle } from "../location.js";
import { Choice, matches, Search } from "../parts/filters.js";
import { Progress, State } from "../parts/marks.js";
import { Empty, Pending } from "../parts/panel.js";
import { type Column, Table } from "../parts/table.js";
import { moment } from "../words.js";

const PAGE_JOBS = 100;

const COLUMNS: Column<JobSummary>[] = [
  { title: "Job", class: "name", cell: ({ id, name }) => <a href={jobPath(id)}>{name}</a> },
  { title: "Id", class: "wide", cell: ({ id }) => <code class="quiet">{id}</code> },
  { title: "State", cell: ({ state }) => <State tone={state} /> },
  { title: "Progress", class: "grow", cell: ({ counts }) => <Progress counts={counts} /> },
  {
    title: "Done",
    class: "number",
    cell: ({ counts }) => `${count(tally(counts).ended)}/${count(tally(counts).total)}`,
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
  const [pages, setPages] = useState(1);
  const { value, refusal } = useLive(`${state} ${pages}`, () => readJobs(state, pages));
  if (!value) return <Pending refusal={refusal} />;
  const jobs = value.jobs.filter((job) => matches(text, job.name, job.id, job.user, job.class));
  return (
    <>
      <div class="heading">
        <h1>Jobs</h1>
        <div class="filters">
          <Choice
            label="State"
            options={["all", ...jobStateSchema.options]}
            chosen={state ?? "all"}
            onChoose={(option) => setQuery({ state: option === "all" ? undefined : option })}
          />
          <Search label="Name, id, user or class" text={text} onType={(find) => setQuery({ find })} />
        </div>
      </div>
      <section class="panel" aria-label="Jobs">
        {jobs.length > 0 ? (
          <Table columns={COLUMNS} rows={jobs} keyOf={({ id }) => id} />
        ) : state || text ? (
          <Empty>No job matches.</Empty>
        ) : (
          <Empty>
            No jobs yet. Submit one with <code>drover submit job.yaml</code>.
          </Empty>
        )}
        {value.hasOlder && (
          <footer>
            <span class="quiet">Of the newest {count(pages * PAGE_JOBS)} jobs</span>
            <button type="button" onClick={() => setPages(pages + 1)}>
              Look further back
            </button>
          </footer>
        )}
      </section>
    </>
  );
}

async function readJobs(
  state: JobState | undefined,
  pages: number,
): Promise<{ jobs: JobSummary[]; hasOlder: boolean }> {
  const jobs: JobSummary[] = [];
  let after: string | undefined;
  for (let read = 0; read < pages && (read === 0 || after !== undefined); read++) {
    const page = await call("jobs", { state, after, limit: PAGE_JOBS });
    jobs.push(...page.jobs);
    after = page.next;
  }
  return { jobs, hasOlder: after !== undefined };
}
