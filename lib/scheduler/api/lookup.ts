import { InputError, NotFoundError, orUnreadable } from "../../model/errors.js";
import { groupAt, type JobSpec } from "../../model/job.js";
import type { Job } from "../../model/stored-job.js";
import { plural } from "../../model/units.js";
import { oneLine } from "../../model/visible.js";
import type { Scope } from "../../policy/progress/control.js";
import type { Services } from "../core/services.js";
import type { IsolatedJob } from "../core/state.js";

const NAMES_SHOWN = 10;

/** Finds a job by its id, or by a prefix that only one job has. */
export async function findJob({ store }: Services, prefix: string): Promise<Job> {
  const unknown = new NotFoundError(`there is no job ${oneLine(prefix)}; \`drover jobs\` lists them`);
  if (!/^[0-9a-f]{1,64}$/.test(prefix)) throw unknown;
  const exact = await store.jobs.getUnexpired(prefix);
  if (exact) return exact;
  const [id, ...others] = await store.jobs.idsStartingWith(prefix, NAMES_SHOWN);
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
  const spec = await services.store.jobs.spec(job.id);
  return { job, spec, scope: scopeIn(job, spec, request) };
}

export function scopeIn(job: Job, spec: JobSpec, request: { group?: string; index?: number }): Scope {
  const { group: name, index } = request;
  if (name === undefined) {
    if (index !== undefined) throw new InputError("an index needs a group");
    return {};
  }
  const group = spec.groups.findIndex((one) => one.name === name);
  if (group < 0) {
    // A group's name such as chr:1 is parsed as a group and an index, so the whole text is tried as a name too.
    const whole = index === undefined ? -1 : spec.groups.findIndex((one) => one.name === `${name}:${index}`);
    if (whole >= 0) return { group: whole };
    const names = spec.groups.slice(0, NAMES_SHOWN).map((one) => oneLine(one.name));
    const more = spec.groups.length > NAMES_SHOWN ? ", and more" : "";
    throw new NotFoundError(`job ${job.id} has no group ${oneLine(name)}: it has ${names.join(", ")}${more}`);
  }
  const { tasks } = groupAt(spec, group);
  if (index !== undefined && index >= tasks) {
    throw new NotFoundError(
      `group ${name} has no task ${index}: it has ${plural(tasks, "task")}, counted from 0`,
    );
  }
  return { group, index };
}

export function groupsIn(spec: JobSpec, { group }: Scope): number[] {
  return group === undefined ? [...spec.groups.keys()] : [group];
}

export function isoTime(milliseconds: number): string;
export function isoTime(milliseconds: number | undefined): string | undefined;
export function isoTime(milliseconds: number | undefined): string | undefined {
  return milliseconds === undefined ? undefined : new Date(milliseconds).toISOString();
}
