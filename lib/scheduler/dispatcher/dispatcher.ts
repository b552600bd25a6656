import { DISPATCHER_TIMEOUT_SECONDS } from "../../model/environment.js";
import { newVersion } from "../../store/documents.js";
import type { Services } from "../core/services.js";
import { runCycle } from "./cycle.js";

/** The lease lasts longer than the function can live, so that two dispatchers never book at once. */
const LEASE_MS = (DISPATCHER_TIMEOUT_SECONDS + 2) * 1000;
/** Cycles begin only in the first half of the function's time, so that the last one has the other half to finish. */
const LAST_CYCLE_AFTER_MS = (DISPATCHER_TIMEOUT_SECONDS / 2) * 1000;
/** After this many failures in a row, the error is thrown. Lambda then retries, and after that the sweeper does. */
const MAX_FAILED_CYCLES = 3;

/** Runs cycles until nobody has asked for another, or hands on to a fresh invocation when its time is up. */
export async function dispatch(services: Services): Promise<void> {
  const { lease } = services.store;
  const holder = newVersion();
  const startedAt = services.now();
  if (!(await lease.take(holder, startedAt, startedAt + LEASE_MS))) return;

  try {
    if (await runCycles(services, holder, startedAt + LAST_CYCLE_AFTER_MS)) return;
  } catch (error) {
    await lease.release(holder);
    throw error;
  }
  await lease.release(holder);
  await services.invokeDispatcher();
}

/** Returns true if it no longer holds the lease, and false if its time ran out. */
async function runCycles(services: Services, holder: string, until: number): Promise<boolean> {
  const { lease } = services.store;
  const lostBookings = new Map<string, number>();
  let failures = 0;
  while (services.now() < until) {
    try {
      const { unfinished } = await runCycle(services, lostBookings);
      failures = 0;
      if (!unfinished && (await lease.releaseIfClean(holder))) return true;
    } catch (error) {
      if (++failures === MAX_FAILED_CYCLES) throw error;
      services.telemetry.warn("A dispatcher cycle failed, and is run again", { error });
    }
    if (!(await lease.markClean(holder))) return true;
  }
  return false;
}
