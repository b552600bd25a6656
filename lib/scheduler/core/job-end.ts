import { orUnreadable, type UnreadableJobError } from "../../model/errors.js";
import type { JobRef } from "../../model/execution.js";
import type { Completion } from "../../model/progress.js";
import type { Job } from "../../model/stored-job.js";
import { cancelIsolated } from "../../policy/progress/control.js";
import { countByGroup, sumCounts } from "../../policy/progress/counts.js";
import { completionOf } from "../../policy/progress/progress.js";
import { tellDependents } from "./after.js";
import type { JobEnd, Services } from "./services.js";

/**
 * Records the end of a job's round, and removes its entry. `ended` is absent if a later round has begun. A job whose
 * own item cannot be read is left as it is.
 */
export async function endJob(
  services: Services,
  ref: JobRef,
): Promise<{ job: Job; ended: Job["ended"] } | UnreadableJobError> {
  const { jobs, jobEntries, usageRecords } = services.store;
  const job = await orUnreadable(jobs.change(ref.job, (job) => withEnd(services, job, ref)));
  const ended = job instanceof Error || job.round !== ref.round ? undefined : job.ended;
  // These writes come before the entry is removed, because the sweeper finds the job by its entry if this call
  // dies.
  if (job instanceof Error) await publishUnreadable(services, ref);
  else if (ended)
    await Promise.all([
      jobs.alignExpiry(job),
      usageRecords.copyFrom(job),
      services.publishJobEnded(eventOf(job, ended)),
    ]);
  await tellDependents(services, ref);
  await jobEntries.remove(ref);
  return job instanceof Error ? job : { job, ended };
}

async function withEnd({ store, now }: Services, job: Job, ref: JobRef): Promise<Job> {
  if (job.round !== ref.round || job.ended) return job;
  const [entry] = completionOf(job.progress) ? [] : await store.jobEntries.getMany([ref]);
  const progress = entry?.cancelled ? cancelIsolated(job.progress) : job.progress;
  const completion = completionOf(progress);
  return completion ? { ...job, progress, held: undefined, ended: { ...completion, at: now() } } : job;
}

async function publishUnreadable({ store, now, publishJobEnded }: Services, ref: JobRef): Promise<void> {
  const [entry] = await store.jobEntries.getMany([ref]);
  if (!entry) return;
  const { job: id, user = "", class: className = "", executionArn } = entry;
  const endedAt = new Date(now()).toISOString();
  await publishJobEnded({
    id,
    name: id,
    user,
    class: className,
    state: "cancelled",
    counts: {},
    executionArn,
    endedAt,
  });
}

function eventOf(job: Job, { state, at }: Completion & { at: number }): JobEnd {
  const { id, name, user, executionArn, progress } = job;
  const counts = sumCounts(countByGroup(progress, []));
  return {
    id,
    name,
    user,
    class: job.class,
    state,
    counts,
    executionArn,
    endedAt: new Date(at).toISOString(),
  };
}
