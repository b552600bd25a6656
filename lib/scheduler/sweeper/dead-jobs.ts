import { orUnreadable } from "../../model/errors.js";
import type { JobRef } from "../../model/execution.js";
import { isAttemptOf, jobExecutionName } from "../../model/execution.js";
import type { JobEntry } from "../../model/inbox.js";
import type { Job } from "../../model/stored-job.js";
import { DEFERRED_BACKLOG } from "../../policy/dispatch/backlog.js";
import { cancel } from "../../policy/progress/control.js";
import { isDeferred } from "../../policy/progress/deferral.js";
import { completionOf, countTasks } from "../../policy/progress/progress.js";
import { checkAwaitedJobs } from "../core/after.js";
import { startJobExecution } from "../core/executions.js";
import { endJob } from "../core/job-end.js";
import { inParallel } from "../core/parallel.js";
import type { Services } from "../core/services.js";
import type { SchedulerState } from "../core/state.js";
import { notifyDispatcher } from "../core/wake.js";

/** A call that writes a job's inbox entry stores the job itself in far less time than this, even with retries. */
const STORED_WITHIN_MS = 15 * 60_000;

/** DescribeExecution allows bursts of 200 calls. One sweep makes no more calls than these two numbers add up to. */
const MAX_DESCRIBED = 100;
const PAGE = 25;
/**
 * A sweep reads more than one page only while it finds entries that are neither active nor in a backlog, as it does
 * after an upgrade.
 */
const MAX_PAGES = 80;

/** Finds the jobs in view whose execution was never started, or has died. */
export async function reconcileJobs(services: Services, state: SchedulerState): Promise<void> {
  const names = new Set(state.entries.map(jobExecutionName));
  const withoutEntry = state.listed.filter((ref) => !names.has(jobExecutionName(ref)));
  await inParallel(withoutEntry, (ref) => services.store.jobEntries.deactivate(ref));
  if (state.entries.length === 0) return;

  // Listing the executions would cost as much as the backlogs are long, so while there are any, a sample is checked.
  const listed = state.backlogs.size === 0 ? await services.stateMachines.running("job") : [];
  const running = new Set(listed.map(({ executionArn }) => executionArn));
  const suspects = state.entries
    .filter(({ executionArn }) => !running.has(executionArn))
    .map((entry) => ({
      entry,
      order: services.random() + Number(entry.token !== undefined && !entry.orphaned),
    }))
    .sort((a, b) => a.order - b.order)
    .slice(0, MAX_DESCRIBED);
  await inParallel(suspects, async ({ entry }) => {
    const job = state.jobs.get(entry.job);
    const isolated = state.isolated.get(entry.job);
    if (isolated) await reconcileIsolated(services, state, entry);
    else if (job && job.stored.round >= entry.round) await reconcileJob(services, entry, job.stored);
    else if (state.now - entry.since > STORED_WITHIN_MS)
      await services.store.jobEntries.removeUnstored(entry);
  });
}

/**
 * Checks the next page of all the entries, and returns where the next sweep goes on. A job that is out of view is
 * brought back if it is in no backlog, if it has been cancelled or released, or if its execution has ended.
 */
export async function checkUnlistedJobs(
  services: Services,
  state: SchedulerState,
  after?: JobRef,
): Promise<JobRef | undefined> {
  const { jobEntries, backlogs, jobs } = services.store;
  const listed = new Set(state.listed.map(jobExecutionName));
  for (let [pages, last] = [1, after]; ; pages++) {
    const page = await jobEntries.page(PAGE, last);
    const unlisted = page.filter((entry) => !listed.has(jobExecutionName(entry)));
    const [lost, stored] = await Promise.all([
      backlogs.lacking(unlisted),
      jobs.getMany(unlisted.map(({ job }) => job)),
    ]);
    await inParallel(unlisted, async (entry) => {
      const job = stored.get(entry.job);
      const isWaiting =
        !lost.includes(entry) &&
        !entry.cancelled &&
        job !== undefined &&
        !(job instanceof Error) &&
        mayStayInBacklog(job.value, entry) &&
        (entry.orphaned || (await services.stateMachines.status(entry.executionArn)) === "RUNNING");
      if (isWaiting) return;
      await jobEntries.activate(entry);
      await notifyDispatcher(services, { job: { job: entry.job, round: entry.round } });
      if (!lost.includes(entry) && job && !(job instanceof Error))
        await reconcileUnlisted(services, entry, job.value);
    });
    const end = page.length === PAGE ? page.at(-1) : undefined;
    last = end && { job: end.job, round: end.round };
    if (!last || lost.length === 0 || pages === MAX_PAGES) return last;
  }
}

function mayStayInBacklog(job: Job, { backlog }: JobEntry): boolean {
  if (backlog !== DEFERRED_BACKLOG) return !completionOf(job.progress);
  return isDeferred(job) && countTasks(job.progress, "cancelling", "skipping") === 0;
}

/** The dispatcher puts a job that still waits straight back in its backlog, so its dead execution is handled here. */
async function reconcileUnlisted(services: Services, entry: JobEntry, stored: Job): Promise<void> {
  const spec = await orUnreadable(services.store.jobs.currentSpec(stored));
  if (!(spec instanceof Error)) await reconcileJob(services, entry, stored);
}

async function reconcileJob(services: Services, entry: JobEntry, stored: Job): Promise<void> {
  const { jobs } = services.store;
  const isOver = stored.round > entry.round || stored.ended;
  if (!entry.orphaned) {
    // A running execution needs this entry until it has been answered, even if its job is over.
    const status =
      (await services.stateMachines.status(entry.executionArn)) ?? (await unseen(services, entry, stored));
    if (status === "RUNNING") return;
    // An operator who stops a job's execution means to stop the job. If the execution died in any other way, the
    // job's tasks go on.
    if (status === "ABORTED") {
      await jobs.change(stored.id, async (job) =>
        job.round === entry.round
          ? { ...job, progress: cancel(await jobs.currentSpec(job), job.progress, {}).progress }
          : job,
      );
    }
    if (!isOver) {
      await jobs.index(stored);
      await orphan(services, entry, {});
    }
  }
  if (isOver || completionOf(stored.progress)) await endJob(services, entry);
}

async function reconcileIsolated(services: Services, state: SchedulerState, entry: JobEntry): Promise<void> {
  const job = state.isolated.get(entry.job);
  if (!entry.orphaned) {
    const status = await services.stateMachines.status(entry.executionArn);
    if (status === "RUNNING" || (status === undefined && state.now - entry.since < STORED_WITHIN_MS)) return;
    await orphan(services, entry, status === "ABORTED" ? { cancelled: true } : {});
  }
  const isOver = job?.stored && (job.stored.round > entry.round || completionOf(job.stored.progress));
  const isIdle = ![...state.bookings.keys()].some((id) => isAttemptOf(entry.job, id));
  if (isOver || (entry.cancelled && isIdle)) await endJob(services, entry);
}

async function orphan(
  services: Services,
  { job, round }: JobEntry,
  marks: Pick<JobEntry, "cancelled">,
): Promise<void> {
  // The execution may have died before its RunTasks state did this.
  await checkAwaitedJobs(services, job);
  await services.store.jobEntries.mark({ job, round }, { ...marks, orphaned: true });
  await notifyDispatcher(services, { job: { job, round } });
}

/** Decides about an execution that cannot be described. It may be too new, or a slow call may be about to start it. */
async function unseen(services: Services, entry: JobEntry, job: Job): Promise<"RUNNING" | "EXPIRED"> {
  const isDirect = entry.executionArn !== services.stateMachines.executionArn("job", jobExecutionName(entry));
  if (isDirect) return services.now() - entry.since > STORED_WITHIN_MS ? "EXPIRED" : "RUNNING";
  await startJobExecution(services, job, entry.round);
  return "RUNNING";
}
