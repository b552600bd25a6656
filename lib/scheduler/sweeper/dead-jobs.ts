import { jobExecutionName } from "../../model/execution.js";
import type { JobEntry } from "../../model/inbox.js";
import type { Job } from "../../model/stored-job.js";
import { cancel } from "../../policy/progress/control.js";
import { completionOf } from "../../policy/progress/progress.js";
import { startJobExecution } from "../core/executions.js";
import { endJob } from "../core/job-end.js";
import { inParallel } from "../core/parallel.js";
import type { Services } from "../core/services.js";
import type { ActiveJob, SchedulerState } from "../core/state.js";

/** A call that writes a job's inbox entry stores the job itself in far less time than this, even with retries. */
const STORED_WITHIN_MS = 15 * 60_000;

/** Finds the jobs whose execution was never started, or has died. */
export async function reconcileJobs(services: Services, state: SchedulerState): Promise<void> {
  if (state.inbox.jobs.length === 0) return;
  const running = new Set(
    (await services.stateMachines.running("job")).map(({ executionArn }) => executionArn),
  );
  const suspects = state.inbox.jobs.filter(({ executionArn }) => !running.has(executionArn));
  await inParallel(suspects, async (entry) => {
    const job = state.jobs.get(entry.job);
    if (job && job.stored.round >= entry.round) await reconcileJob(services, entry, job);
    else if (state.now - entry.since > STORED_WITHIN_MS) await services.store.inbox.dropUnstored(entry);
  });
}

async function reconcileJob(services: Services, entry: JobEntry, { stored, spec }: ActiveJob): Promise<void> {
  const { jobs, inbox } = services.store;
  const isOver = stored.round > entry.round || stored.ended;
  if (!entry.orphaned) {
    // A running execution needs this entry until it has been answered, even if its job is over.
    const status =
      (await services.stateMachines.status(entry.executionArn)) ?? (await unseen(services, entry, stored));
    if (status === "RUNNING") return;
    // Whoever stops a job's execution means to stop the job. After any other death its tasks go on.
    if (status === "ABORTED") {
      await jobs.change(stored.id, (job) =>
        job.round === entry.round ? { ...job, progress: cancel(spec, job.progress, {}).progress } : job,
      );
    }
    if (!isOver) {
      await jobs.index(stored);
      await inbox.orphan(entry);
    }
  }
  if (isOver || completionOf(stored.progress)) await endJob(services, entry);
}

/** An execution that cannot be described may be too new for that, or about to be started by a slow call. */
async function unseen(services: Services, entry: JobEntry, job: Job): Promise<"RUNNING" | "EXPIRED"> {
  const isDirect = entry.executionArn !== services.stateMachines.executionArn("job", jobExecutionName(entry));
  if (isDirect) return services.now() - entry.since > STORED_WITHIN_MS ? "EXPIRED" : "RUNNING";
  await startJobExecution(services, job, entry.round);
  return "RUNNING";
}
