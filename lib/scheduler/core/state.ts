import { groupBy } from "../../model/collections.js";
import { attemptId } from "../../model/execution.js";
import type { InboxContent, Waiter } from "../../model/inbox.js";
import type { JobSpec } from "../../model/job.js";
import type { Booking } from "../../model/ledger.js";
import type { Progress } from "../../model/progress.js";
import type { Job } from "../../model/stored-job.js";
import { applyOutcomes } from "../../policy/progress/outcomes.js";
import { type Fleet, fleetOf } from "./fleet.js";
import type { Services } from "./services.js";

export interface ActiveJob {
  stored: Job;
  version: string;
  spec: JobSpec;
  /** The stored progress, with the outcomes from the inbox applied. */
  progress: Progress;
  /** Its execution has reached RunTasks, so its tasks may be opened. */
  started: boolean;
}

/** One reading of everything that is going on. The dispatcher and the sweeper act on it, and `why` explains it. */
export interface SchedulerState {
  now: number;
  inbox: InboxContent;
  fleet: Fleet;
  jobs: Map<string, ActiveJob>;
  /** The waiters are indexed by attempt id. A state that was retried has left one for each try, the newest first. */
  waiters: Map<string, [Waiter, ...Waiter[]]>;
  bookings: Map<string, Booking>;
}

/** The inbox is read first, so that the jobs and ledgers are at least as new as its entries. */
export async function readState(services: Services): Promise<SchedulerState> {
  const { store } = services;
  const inbox = await store.inbox.read();
  const [ledgers, stored] = await Promise.all([
    store.ledgers.all(),
    store.jobs.getMany(inbox.jobs.map(({ job }) => job)),
  ]);

  const outcomes = groupBy(inbox.outcomes, ({ job }) => job);
  const started = new Set(
    inbox.jobs.filter(({ token, orphaned }) => token || orphaned).map(({ job, round }) => `${job} ${round}`),
  );
  const jobs = await Promise.all(
    stored.map(async ({ value: job, version }): Promise<[string, ActiveJob]> => {
      const spec = await store.jobs.spec(job.id);
      const progress = applyOutcomes(spec, job.progress, outcomes.get(job.id) ?? []);
      return [
        job.id,
        { stored: job, version, spec, progress, started: started.has(`${job.id} ${job.round}`) },
      ];
    }),
  );

  const waiters: SchedulerState["waiters"] = new Map();
  for (const waiter of inbox.waiters.toSorted((a, b) => a.tries - b.tries)) {
    waiters.set(attemptId(waiter), [waiter, ...(waiters.get(attemptId(waiter)) ?? [])]);
  }
  return {
    now: services.now(),
    inbox,
    fleet: fleetOf(services, inbox.config, ledgers, inbox.drainingClusters),
    jobs: new Map(jobs.sort(([a], [b]) => (a < b ? -1 : 1))),
    waiters,
    bookings: new Map(ledgers.flatMap(({ bookings }) => bookings.map((booking) => [booking.id, booking]))),
  };
}

export function longestWaitSeconds({ inbox, now }: SchedulerState): number {
  return inbox.waiters.reduce((longest, { since }) => Math.max(longest, (now - since) / 1000), 0);
}
