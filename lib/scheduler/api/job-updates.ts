import { ConflictError } from "../../model/errors.js";
import type { ResponseOf } from "../../model/routes.js";
import type { Job } from "../../model/stored-job.js";
import type { Services } from "../core/services.js";
import { notifyDispatcher } from "../core/wake.js";
import { type Caller, type Operation, requireOwner } from "./caller.js";
import { findJob } from "./lookup.js";

export const hold: Operation<"hold"> = (services, request, caller) =>
  changeJob(services, request.job, caller, (job) => ({ ...live(job), held: true }));

/** A job's end lifts its hold, so releasing a job that has ended changes nothing. */
export const release: Operation<"release"> = (services, request, caller) =>
  changeJob(services, request.job, caller, (job) =>
    job.held ? { ...job, held: undefined, releasedAt: services.now() } : job,
  );

export const update: Operation<"update"> = (services, { job, priority }, caller) =>
  changeJob(services, job, caller, (job) => ({ ...live(job), priority }));

function live(job: Job): Job {
  if (job.ended) throw new ConflictError(`job ${job.id} has already ended`);
  return job;
}

async function changeJob(
  services: Services,
  prefix: string,
  caller: Caller,
  change: (job: Job) => Job,
): Promise<ResponseOf<"update">> {
  const { jobs } = services.store;
  const { id, user } = await findJob(services, prefix);
  requireOwner(caller, user, `job ${id}`);
  const { round, held = false, priority } = await jobs.change(id, change);
  await notifyDispatcher(services, { job: { job: id, round } });
  return { id, held, priority: priority ?? (await jobs.spec(id)).priority };
}
