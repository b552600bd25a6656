import { WITHDRAWN_ERROR } from "../../model/environment.js";
import { withdrawalSpelling } from "../../model/steps.js";
import { tasksToOpen } from "../../policy/dispatch/opening.js";
import type { Preemption } from "../../policy/dispatch/plan.js";
import { planDispatch } from "../../policy/dispatch/plan.js";
import { stopAttempt } from "../core/attempts.js";
import { inParallel } from "../core/parallel.js";
import { readQueue } from "../core/queue.js";
import type { Services } from "../core/services.js";
import { readState } from "../core/state.js";
import { book, confirmEarlierBookings } from "./booking.js";
import type { Cycle } from "./context.js";
import { advanceJobs } from "./jobs.js";

/** Runs one cycle of the dispatcher. Any step can be cut short, and the next cycle then finishes its work. */
export async function runCycle(
  services: Services,
  lostBookings: Map<string, number>,
): Promise<{ unfinished: boolean }> {
  // 1. Read the inbox, the jobs and the nodes, and apply the outcomes of finished tasks.
  const state = await readState(services);

  // 2. Build the queue, leaving out the waiters that are cancelled or must select a cluster again.
  const queue = await readQueue(services, state);

  // 3. Plan which attempts get which nodes, which are preempted, and which ready tasks get an execution.
  const plan = planDispatch(queue.snapshot, state.now, lostBookings);
  const openings = tasksToOpen(queue.snapshot, plan);

  // 4. Carry the plan out. The parts are independent, so a failure in one does not hold up the others.
  const cycle: Cycle = {
    services,
    state,
    queue,
    lostBookings,
    done: { waiters: [], outcomes: [] },
    unfinished: false,
  };
  const results = await Promise.allSettled([
    book(cycle, plan.bookings),
    confirmEarlierBookings(cycle),
    withdraw(cycle),
    preempt(cycle, plan.preemptions),
    advanceJobs(cycle, openings),
  ]);

  // 5. Delete the inbox entries that have been dealt with.
  await services.store.inbox.clear({
    waiters: cycle.done.waiters,
    outcomes: [...cycle.done.outcomes, ...state.inbox.outcomes.filter(({ job }) => !state.jobs.has(job))],
    backoffs: state.inbox.backoffs.filter(({ until }) => until <= state.now),
  });

  // A failure is thrown only now, so that no write is still in flight when the lease is given up.
  for (const result of results) if (result.status === "rejected") throw result.reason;
  return { unfinished: cycle.unfinished };
}

function withdraw(cycle: Cycle): Promise<void> {
  const { services, state, queue } = cycle;
  return inParallel(queue.withdrawals, async ([id, withdrawal]) => {
    const waiters = state.waiters.get(id);
    if (!waiters) return;
    // If `maxFailures` stopped the job in this very cycle, a retry may overtake the stop. So it must be stored first.
    const job = state.jobs.get(waiters[0].job);
    if (job && job.progress.stoppedBy !== job.stored.progress.stoppedBy) {
      cycle.unfinished = true;
      return;
    }
    await services.stateMachines.refuse(
      waiters[0].token,
      WITHDRAWN_ERROR,
      withdrawalSpelling.write(withdrawal),
    );
    cycle.done.waiters.push(...waiters);
  });
}

function preempt({ services, state }: Cycle, preemptions: Preemption[]): Promise<void> {
  return inParallel(preemptions, async ({ victim, node, preemptedFor }) => {
    const booking = state.bookings.get(victim.id);
    const [waiter] = state.waiters.get(preemptedFor.id) ?? [];
    if (!booking || !waiter) return;
    if (waiter.nominatedNode !== node.name) await services.store.inbox.nominateNode(waiter, node.name);
    const reason = `to make room for ${state.jobs.get(waiter.job)?.stored.user}'s job ${waiter.job}`;
    await stopAttempt(services, booking, { cause: "preempted", reason, preemptedFor: preemptedFor.id });
  });
}
