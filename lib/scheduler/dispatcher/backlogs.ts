import type { BackloggedJob, JobEntry } from "../../model/inbox.js";
import { OPEN_STAGES } from "../../model/progress.js";
import { type BacklogChange, DEFERRED_BACKLOG, type JobInView } from "../../policy/dispatch/backlog.js";
import type { DispatchPlan } from "../../policy/dispatch/plan.js";
import { countTasks, countWithOnEnd } from "../../policy/progress/progress.js";
import { inParallel } from "../core/parallel.js";
import type { Queue } from "../core/queue.js";
import { backlogFor } from "../core/queue.js";
import type { SchedulerState } from "../core/state.js";
import type { Cycle } from "./context.js";
import { bringWaitersBack, putWaitersAway } from "./deferred-jobs.js";

const CHECK_DEFERRED_EVERY_MS = 30_000;

/** Describes, for `planBacklogs`, each job that is in view, as the plan leaves it. */
export function jobsInView(state: SchedulerState, { snapshot }: Queue, plan: DispatchPlan): JobInView[] {
  // A retry may wait for a size or a node that other jobs of its kind do not need. So a job with a waiting retry is
  // left out, and does not hold them back.
  const retrying = new Set([...state.waiters.values()].flatMap(([{ job, first }]) => (first ? [] : [job])));
  return snapshot.jobs.flatMap((demand): JobInView[] => {
    const { id, submittedAt: since } = demand;
    const job = state.jobs.get(id);
    if (!job?.started || demand.groups.length === 0) return [];
    const backlog = backlogFor(job, demand, state.fleet);
    const groups = [...(plan.demand.groups.get(id)?.values() ?? [])];
    if (groups.some(({ running, promised }) => running + promised > 0))
      return [{ id, backlog, since, state: "served" }];
    if (retrying.has(id)) return [];
    // The resolver's answers are applied only to a job that is in view.
    const stays =
      countTasks(job.progress, "resolving") > 0 ||
      countWithOnEnd(job.progress, ...OPEN_STAGES) > 0 ||
      job.fromBacklog === backlog;
    return [{ id, backlog, since, state: stays ? "waiting" : "idle" }];
  });
}

export function changeBacklogs(cycle: Cycle, changes: BacklogChange[]): Promise<void> {
  const { backlogs } = cycle.services.store;
  return inParallel(changes, async ({ backlog, add, take }) => {
    if (add.length > 0) await setLength(cycle, backlog, lengthOf(cycle, backlog) + add.length);
    await inParallel(add, ({ id }) => moveIn(cycle, backlog, id));
    if (backlog === DEFERRED_BACKLOG) await checkDeferred(cycle);
    if (take === 0) return;
    const oldest = await backlogs.oldest(backlog, take);
    cycle.unfinished ||= oldest.length > 0;
    await inParallel(oldest, (job) => {
      cycle.cache.jobs.invalidate(job, backlog);
      return moveOut(cycle, backlog, job, { from: job.enteredAt, until: cycle.state.now });
    });
    await setLength(cycle, backlog, oldest.length < take ? 0 : Math.max(1, lengthOf(cycle, backlog) - take));
  });
}

/**
 * No job is ever taken from the deferred backlog, so nothing else would find that it is empty, or remove a job that a
 * crash left in it. Such a job does no harm until it is the first.
 */
async function checkDeferred(cycle: Cycle): Promise<void> {
  const { services, state, memory } = cycle;
  const { backlogs, jobEntries } = services.store;
  if (state.now - memory.deferredCheckedAt < CHECK_DEFERRED_EVERY_MS) return;
  const [first] = await backlogs.oldest(DEFERRED_BACKLOG, 1);
  if (!first) await setLength(cycle, DEFERRED_BACKLOG, 0);
  else if ((await jobEntries.getMany([first]))[0]?.backlog !== DEFERRED_BACKLOG) {
    await backlogs.remove(DEFERRED_BACKLOG, first);
    cycle.unfinished = true;
    return;
  }
  memory.deferredCheckedAt = state.now;
}

/** A job in a backlog is read when a notice names it, as after a cancel. It then leaves the backlog. */
export async function leaveBacklogs(cycle: Cycle, entries: JobEntry[]): Promise<void> {
  for (const entry of entries) {
    const { backlog } = entry;
    if (!backlog) continue;
    if (backlog === DEFERRED_BACKLOG) {
      cycle.memory.deferredCheckedAt = 0;
      await bringWaitersBack(cycle, entry.job);
    }
    const wasThere = await moveOut(cycle, backlog, entry);
    entry.backlog = undefined;
    // Only a read that finds a backlog empty may drop its length.
    if (wasThere) await setLength(cycle, backlog, Math.max(1, lengthOf(cycle, backlog) - 1));
    cycle.unfinished = true;
  }
}

/** In both directions the job is put in its new place first, so that a crash leaves it in both and never in neither. */
async function moveIn(cycle: Cycle, backlog: string, id: string): Promise<void> {
  const { services, state, cache } = cycle;
  const { backlogs, jobEntries, usageRecords } = services.store;
  const job = state.jobs.get(id);
  const entry = job?.entries.find(({ round }) => round === job.stored.round);
  if (!job || !entry) return;
  const { round, since } = entry;
  const tasks = countTasks(job.progress, "ready");
  await backlogs.add(backlog, { job: id, round, since, tasks, enteredAt: state.now });
  entry.backlog = backlog;
  await jobEntries.mark(entry, { backlog });
  // A report of usage reads only the jobs that are in view.
  await usageRecords.copyFrom(cache.jobs.jobs.get(id)?.stored?.value ?? job.stored);
  if (backlog === DEFERRED_BACKLOG) await putWaitersAway(cycle, id);
  await jobEntries.deactivate(entry);
  cache.jobs.jobs.delete(id);
}

async function moveOut(
  { services }: Cycle,
  backlog: string,
  job: Pick<BackloggedJob, "job" | "round" | "since">,
  backlogWait?: JobEntry["backlogWait"],
): Promise<boolean> {
  const { backlogs, jobEntries } = services.store;
  await jobEntries.activate(job);
  await jobEntries.mark(job, { backlog: undefined, backlogWait });
  return backlogs.remove(backlog, job);
}

function lengthOf({ state }: Cycle, backlog: string): number {
  return state.backlogs.get(backlog) ?? 0;
}

async function setLength({ services, state }: Cycle, backlog: string, length: number): Promise<void> {
  if (length > 0) state.backlogs.set(backlog, length);
  await services.store.backlogs.setLength(backlog, length);
  if (length === 0) state.backlogs.delete(backlog);
}
