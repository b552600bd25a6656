import type { BackloggedJob, JobEntry } from "../../model/inbox.js";
import { OPEN_STAGES } from "../../model/progress.js";
import type { BacklogChange, JobInView } from "../../policy/dispatch/backlog.js";
import type { DispatchPlan } from "../../policy/dispatch/plan.js";
import { countTasks } from "../../policy/progress/progress.js";
import { inParallel } from "../core/parallel.js";
import type { Queue } from "../core/queue.js";
import { backlogFor } from "../core/queue.js";
import type { SchedulerState } from "../core/state.js";
import type { Cycle } from "./context.js";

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
    const stays = countTasks(job.progress, ...OPEN_STAGES) > 0 || job.fromBacklog === backlog;
    return [{ id, backlog, since, state: stays ? "waiting" : "idle" }];
  });
}

export function changeBacklogs(cycle: Cycle, changes: BacklogChange[]): Promise<void> {
  const { backlogs } = cycle.services.store;
  return inParallel(changes, async ({ backlog, add, take }) => {
    if (add.length > 0) await setLength(cycle, backlog, lengthOf(cycle, backlog) + add.length);
    await inParallel(add, ({ id }) => moveIn(cycle, backlog, id));
    if (take === 0) return;
    const oldest = await backlogs.oldest(backlog, take);
    cycle.unfinished ||= oldest.length > 0;
    await inParallel(oldest, (job) => {
      cycle.cache.jobs.invalidate(job, backlog);
      return moveOut(cycle, backlog, job);
    });
    await setLength(cycle, backlog, oldest.length < take ? 0 : Math.max(1, lengthOf(cycle, backlog) - take));
  });
}

/** A job in a backlog is read when a notice names it, as after a cancel. It then leaves the backlog. */
export async function leaveBacklogs(cycle: Cycle, entries: JobEntry[]): Promise<void> {
  for (const entry of entries) {
    const { backlog } = entry;
    if (!backlog) continue;
    const wasThere = await moveOut(cycle, backlog, entry);
    entry.backlog = undefined;
    // Only a read that finds a backlog empty may drop its length.
    if (wasThere) await setLength(cycle, backlog, Math.max(1, lengthOf(cycle, backlog) - 1));
    cycle.unfinished = true;
  }
}

/** In both directions the job is put in its new place first, so that a crash leaves it in both and never in neither. */
async function moveIn({ services, state, cache }: Cycle, backlog: string, id: string): Promise<void> {
  const { backlogs, jobEntries } = services.store;
  const job = state.jobs.get(id);
  const entry = job?.entries.find(({ round }) => round === job.stored.round);
  if (!job || !entry) return;
  const { round, since } = entry;
  await backlogs.add(backlog, { job: id, round, since, tasks: countTasks(job.progress, "ready") });
  entry.backlog = backlog;
  await jobEntries.mark(entry, { backlog });
  await jobEntries.deactivate(entry);
  cache.jobs.jobs.delete(id);
}

async function moveOut(
  { services }: Cycle,
  backlog: string,
  job: Omit<BackloggedJob, "tasks">,
): Promise<boolean> {
  const { backlogs, jobEntries } = services.store;
  await jobEntries.activate(job);
  await jobEntries.mark(job, { backlog: undefined });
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
