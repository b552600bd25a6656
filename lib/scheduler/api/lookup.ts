import { InputError, NotFoundError, orUnreadable } from "../../model/errors.js";
import type { JobSpec } from "../../model/job.js";
import type { Job } from "../../model/stored-job.js";
import { oneLine } from "../../model/visible.js";
import type { Scope } from "../../policy/progress/control.js";
import type { Services } from "../core/services.js";
import type { IsolatedJob } from "../core/state.js";
import { scopeIn } from "./scope.js";

const IDS_SHOWN = 10;

/** Finds a job by its id, or by a prefix that only one job has. */
export async function findJob({ store }: Services, prefix: string): Promise<Job> {
  const unknown = new NotFoundError(`there is no job ${oneLine(prefix)}; \`drover jobs\` lists them`);
  if (!/^[0-9a-f]{1,64}$/.test(prefix)) throw unknown;
  const exact = await store.jobs.getUnexpired(prefix);
  if (exact) return exact;
  const [id, ...others] = await store.jobIndex.idsStartingWith(prefix, IDS_SHOWN);
  if (others.length > 0)
    throw new InputError(`more than one job starts with ${prefix}: ${[id, ...others].join(", ")}`);
  const job = id === undefined ? undefined : await store.jobs.getUnexpired(id);
  if (!job) throw unknown;
  return job;
}

/** Returns the job if it is unfinished and isolated, or will be as soon as the dispatcher reads it. */
export async function findIsolated(services: Services, prefix: string): Promise<IsolatedJob | undefined> {
  const { jobs, jobEntries } = services.store;
  const job = await orUnreadable(findJob(services, prefix));
  if (!(job instanceof Error) && job.ended) return undefined;
  const [id, stored] = job instanceof Error ? [job.job] : [job.id, job];
  const [entries, read] = await Promise.all([
    jobEntries.ofJob(id),
    stored ? orUnreadable(jobs.spec(id)) : job,
  ]);
  const reason = read instanceof Error ? read.reason : entries.find(({ isolated }) => isolated)?.isolated;
  return reason === undefined || entries.length === 0 ? undefined : { id, reason, entries, stored };
}

export async function findScope(
  services: Services,
  request: { job: string; group?: string; index?: number },
): Promise<{ job: Job; spec: JobSpec; scope: Scope }> {
  const job = await findJob(services, request.job);
  const spec = await services.store.jobs.currentSpec(job);
  return { job, spec, scope: await scopeIn(services, job, spec, request) };
}

export function isoTime(milliseconds: number): string;
export function isoTime(milliseconds: number | undefined): string | undefined;
export function isoTime(milliseconds: number | undefined): string | undefined {
  return milliseconds === undefined ? undefined : new Date(milliseconds).toISOString();
}
