// A deferred job leaves the view once it runs nothing. Its waiters go with it, because every reader of the state would
// otherwise read them, and then the job too.
import { groupBy } from "../../model/collections.js";
import { parseAttemptId, taskId } from "../../model/execution.js";
import { OPEN_STAGES } from "../../model/progress.js";
import { DEFERRED_BACKLOG, type JobInView } from "../../policy/dispatch/backlog.js";
import { isDeferred } from "../../policy/progress/deferral.js";
import { countTasks } from "../../policy/progress/progress.js";
import { inParallel } from "../core/parallel.js";
import type { Queue } from "../core/queue.js";
import type { SchedulerState } from "../core/state.js";
import type { Cycle } from "./context.js";

/** Returns the deferred jobs that run nothing, and whose open tasks are all waiting for capacity. */
export function idleDeferredJobs(state: SchedulerState, { withdrawals }: Queue): JobInView[] {
  const deferred = [...state.jobs.values()].filter(
    ({ stored, progress, started }) => started && isDeferred(stored, progress),
  );
  if (deferred.length === 0) return [];
  const busy = new Set([...state.bookings.keys(), ...withdrawals.keys()].map((id) => parseAttemptId(id).job));
  const waiters = groupBy([...state.waiters.values()].flat(), ({ job }) => job);
  return deferred.flatMap(({ stored: { id, submittedAt }, progress }): JobInView[] => {
    const waiting = new Set(waiters.get(id)?.map(taskId)).size;
    const isIdle = !busy.has(id) && waiting === countTasks(progress, ...OPEN_STAGES);
    return isIdle ? [{ id, backlog: DEFERRED_BACKLOG, since: submittedAt, state: "idle" }] : [];
  });
}

/** Copies a job's waiters out of view. The end of the cycle deletes them from the inbox. */
export async function putWaitersAway({ services, state, done }: Cycle, job: string): Promise<void> {
  const waiters = [...state.waiters.values()].filter(([newest]) => newest.job === job);
  await inParallel(waiters, ([waiter]) => services.store.inbox.addHeldWaiter(waiter, services.random()));
  done.push(...waiters.flat());
}

/** Puts a job's waiters back in the inbox, where the next cycle reads them. */
export async function bringWaitersBack({ services }: Cycle, job: string): Promise<void> {
  const { inbox } = services.store;
  const waiters = await inbox.heldWaiters(job);
  await inParallel(waiters, async (waiter) =>
    inbox.notify(
      { waiting: await inbox.addWaiter(waiter, services.random()) },
      services.now(),
      services.random(),
    ),
  );
  await inbox.remove(waiters);
}
