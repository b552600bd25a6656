import type { JobSummary } from "../../model/report.js";
import type { ParsedRequest } from "../../model/routes.js";
import { countByGroup } from "../../policy/progress/counts.js";
import type { IndexEntry } from "../../store/job-index.js";
import type { Operation } from "./caller.js";
import { runningAttemptsOf, summaryOf } from "./job-reports.js";

/** A call with a filter looks through this many entries of the index. The client asks for the rest. */
const ENTRIES_FILTERED = 2000;

export const jobs: Operation<"jobs"> = async (services, request) => {
  const { store } = services;
  const { user, state, name, search, since, limit, after } = request;
  const wanted = (user ?? state ?? name ?? search) === undefined ? limit : ENTRIES_FILTERED;
  const oldest = since === undefined ? "" : new Date(since).toISOString();
  const entries = (await store.jobIndex.newestFirst(wanted, after)).filter(({ sk }) => sk >= oldest);
  const chosen = entries.filter((entry) => mayMatch(entry, request)).slice(0, limit);
  const last = chosen.length === limit ? chosen.at(-1) : entries[wanted - 1];

  const found = await store.jobs.getManyUnexpired(chosen.map(({ id }) => id));
  const running = await runningAttemptsOf(services, found);
  const summaries = found.map((job) => summaryOf(job, countByGroup(job.progress, running.get(job.id) ?? [])));
  return { jobs: summaries.filter((job) => mayMatch(job, request)), next: last?.sk };
};

/** What an entry of the index does not say cannot rule its job out. */
function mayMatch(
  job: IndexEntry | JobSummary,
  { user, state, name = "", search = "" }: ParsedRequest<"jobs">,
): boolean {
  const agree = (a?: string, b?: string): boolean => a === undefined || b === undefined || a === b;
  const has = (text: string | undefined, part: string): boolean =>
    text?.toLowerCase().includes(part.toLowerCase()) ?? true;
  const isFound =
    job.id.startsWith(search.toLowerCase()) ||
    [job.name, job.user, job.class].some((text) => has(text, search));
  return isFound && has(job.name, name) && agree(job.user, user) && agree(job.state, state);
}
