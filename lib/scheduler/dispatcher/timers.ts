import type { TimerKind } from "../../model/environment.js";
import { TIMER_SOURCE } from "../../model/environment.js";
import type { TaskRef } from "../../model/execution.js";
import { parseAttemptId } from "../../model/execution.js";
import { findGroup } from "../../model/job.js";
import { isShard } from "../../model/ledger.js";
import type { WaitingAttempt } from "../../model/load.js";
import type { DispatchPlan } from "../../policy/dispatch/plan.js";
import { allOf } from "../core/parallel.js";
import type { Cycle } from "./context.js";

/** A sweep asks for a cycle at least this often, and that cycle sets the timers that are then near. */
const HORIZON_MS = 120_000;

/** Sets a timer for the next moment at which time alone changes what should happen. */
export async function setTimers(cycle: Cycle, { reconsiderAt = Infinity }: DispatchPlan): Promise<void> {
  const { state, queue } = cycle;
  const deadlineOf = ({ job, group }: TaskRef, since: number): number => {
    const seconds = findGroup(state.jobs.get(job)?.spec, group)?.placement.startWithinSeconds ?? Infinity;
    const deadline = since + seconds * 1000 + 1;
    return deadline > state.now ? deadline : Infinity;
  };
  const earliest = (times: number[]): number =>
    times.reduce((first, time) => Math.min(first, time), Infinity);
  const onPlatforms = state.fleet.ledgers
    .filter(isShard)
    .flatMap(({ bookings }) => bookings.filter(({ startedAt, stop }) => startedAt === undefined && !stop));
  // A task that has tried every cluster goes round them at the sweeper's pace, since each move costs transitions.
  const isFirstTry = ({ id, clusters }: WaitingAttempt): boolean =>
    clusters.some((cluster) => !state.waiters.get(id)?.[0].excludedClusters.includes(cluster));
  const waiting = queue.snapshot.waiting.filter(isFirstTry).map((one) => deadlineOf(one, one.since));
  await allOf([
    setTimer(cycle, "cycle", Math.min(reconsiderAt, earliest(waiting))),
    setTimer(
      cycle,
      "platforms",
      earliest(onPlatforms.map(({ id, bookedAt }) => deadlineOf(parseAttemptId(id), bookedAt))),
    ),
  ]);
}

async function setTimer({ services, memory, state }: Cycle, kind: TimerKind, at: number): Promise<void> {
  const isCovered = memory.timers[kind] > state.now && memory.timers[kind] <= at;
  if (isCovered || at > state.now + HORIZON_MS) return;
  const seconds = Math.max(1, Math.ceil((at - state.now) / 1000));
  await services.stateMachines.start("timer", `${kind}-${Math.ceil(at)}`, {
    seconds,
    source: TIMER_SOURCE,
    kind,
  });
  memory.timers[kind] = at;
}
