import { z } from "zod";
import { LONGEST_WAIT_METRIC, RESTART_EVENT } from "../../model/environment.js";
import type { Services } from "../core/services.js";
import { longestWaitSeconds, readState, type SchedulerState } from "../core/state.js";
import { wakeDispatcher } from "../core/wake.js";
import { reconcileJobs } from "./dead-jobs.js";
import { reconcileTasks } from "./dead-tasks.js";
import { reconcilePlatforms } from "./platforms.js";
import { reconcileNodes } from "./silent-nodes.js";
import { handleStragglers } from "./stragglers.js";

export const sweepSchema = z.object({ source: z.string().optional() });

const RECONCILERS = [reconcileNodes, reconcilePlatforms, handleStragglers, reconcileTasks, reconcileJobs];

/** Handles what causes no event, such as silence and the passing of time. Work that meets no fault never waits for it. */
export async function sweep(services: Services, { source }: z.infer<typeof sweepSchema>): Promise<void> {
  if (source === RESTART_EVENT.source) return recover(services);
  const state = await readState(services);
  const results = await Promise.allSettled(RECONCILERS.map((reconcile) => reconcile(services, state)));
  // Time alone changes plans: a hold begins, a victim reaches minRuntime, a deadline passes.
  if (hasWork(state)) await wakeDispatcher(services);

  const failures = results
    .filter((result) => result.status === "rejected")
    .map(({ reason }): unknown => reason);
  if (failures.length > 0) throw new AggregateError(failures, "A sweep left work undone");
  await services.store.sweeps.record(state.now);
  services.telemetry.measure(LONGEST_WAIT_METRIC, longestWaitSeconds(state), "Seconds");
}

/** After its host has restarted, the old lease is void, and no node can be blamed for the silence. */
async function recover(services: Services): Promise<void> {
  const { store } = services;
  await store.lease.break();
  const suspects = (await store.ledgers.all()).filter(({ suspectedAt }) => suspectedAt !== undefined);
  await Promise.all(suspects.map((ledger) => store.ledgers.suspect(ledger, undefined)));
  await wakeDispatcher(services);
}

function hasWork({ inbox: { jobs, waiters, outcomes, backoffs } }: SchedulerState): boolean {
  return jobs.length + waiters.length + outcomes.length + backoffs.length > 0;
}
