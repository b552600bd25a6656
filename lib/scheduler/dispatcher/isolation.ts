import { JOB_ISOLATED_MESSAGE } from "../../model/environment.js";
import { isAttemptOf } from "../../model/execution.js";
import { inParallel } from "../core/parallel.js";
import type { IsolatedJob } from "../core/state.js";
import { isCancelled } from "../core/state.js";
import { leaveBacklogs } from "./backlogs.js";
import type { Cycle } from "./context.js";
import { answerRunTasks, stopAttempts } from "./jobs.js";

/** Writes on each job's entry whether it is isolated, and ends the isolated jobs that have been cancelled. */
export async function recordIsolation(cycle: Cycle): Promise<void> {
  const { services, state } = cycle;
  const outdated = state.entries.filter(({ job, isolated }) => isolated !== state.isolated.get(job)?.reason);
  await inParallel(outdated, async (entry) => {
    const reason = state.isolated.get(entry.job)?.reason;
    if (reason) services.telemetry.warn(JOB_ISOLATED_MESSAGE, { job: entry.job, reason });
    await services.store.jobEntries.mark(entry, { isolated: reason });
    entry.isolated = reason;
  });
  await inParallel([...state.isolated.values()], async (job) => {
    await leaveBacklogs(cycle, job.entries);
    if (isCancelled(job)) await endIsolated(cycle, job);
  });
}

/**
 * Stops a cancelled isolated job's attempts. Its waiters are withdrawn with all the others. Once none of its
 * attempts is running, Summarize cancels the rest of its tasks.
 */
async function endIsolated(cycle: Cycle, { id, entries }: IsolatedJob): Promise<void> {
  await stopAttempts(cycle, id, () => ({ cause: "cancelled", reason: "the job was cancelled" }));
  if ([...cycle.state.bookings.keys()].some((attempt) => isAttemptOf(id, attempt))) return;
  await answerRunTasks(cycle, entries);
  cycle.cache.jobs.jobs.delete(id);
}
