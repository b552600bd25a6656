import type { JobRef } from "../../model/execution.js";
import type { Completion } from "../../model/progress.js";
import type { Job } from "../../model/stored-job.js";
import { countByGroup, sumCounts } from "../../policy/progress/counts.js";
import { completionOf } from "../../policy/progress/progress.js";
import type { JobEnd, Services } from "./services.js";

/** Records the end of a job's round, and takes it out of the inbox. `ended` is absent if a later round has begun. */
export async function endJob(services: Services, ref: JobRef): Promise<{ job: Job; ended: Job["ended"] }> {
  const { jobs, inbox } = services.store;
  const job = await jobs.change(ref.job, (job) => {
    const completion = job.round === ref.round && !job.ended && completionOf(job.progress);
    return completion ? { ...job, ended: { ...completion, at: services.now() } } : job;
  });
  const ended = job.round === ref.round ? job.ended : undefined;
  // Both come before the job leaves the inbox, where the sweeper would find it if this call died.
  if (ended) await Promise.all([jobs.alignExpiry(job), services.publishJobEnded(eventOf(job, ended))]);
  await inbox.deactivate(ref);
  return { job, ended };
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
