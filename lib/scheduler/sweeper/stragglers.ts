import type { Intervention } from "../../model/attempt.js";
import { isSpeculative, parseAttemptId } from "../../model/execution.js";
import { groupAt, workOf } from "../../model/job.js";
import type { Booking } from "../../model/ledger.js";
import { formatSeconds } from "../../model/units.js";
import { intervene } from "../../policy/retry/attempts.js";
import {
  findStragglers,
  type GroupView,
  type RunningView,
  type Straggler,
  stragglerView,
} from "../../policy/stragglers/stragglers.js";
import { stopAttempt } from "../core/attempts.js";
import { startTaskExecution } from "../core/executions.js";
import { inParallel } from "../core/parallel.js";
import type { Services } from "../core/services.js";
import type { SchedulerState } from "../core/state.js";

type Running = RunningView & { booking: Booking };

/** Reads each group's summary and what is running, and no task until it is found to straggle. */
export function handleStragglers(services: Services, { jobs, bookings, now }: SchedulerState): Promise<void> {
  const groups = new Map<string, { view: GroupView; running: Running[] }>();
  for (const booking of bookings.values()) {
    const ref = parseAttemptId(booking.id);
    const job = jobs.get(ref.job);
    const key = `${ref.job} ${ref.group}`;
    const view = groups.get(key)?.view ?? (job && stragglerView(job.spec, job.progress, ref.group));
    if (!job || !view || booking.leftToFinish) continue;
    const group = groups.get(key) ?? { view, running: [] };
    groups.set(key, group);
    group.running.push({
      booking,
      id: booking.id,
      runtimeMs: now - (booking.startedAt ?? now),
      work: workOf(groupAt(job.spec, ref.group), ref.index),
      speculative: isSpeculative(ref),
      handled: booking.copied ?? booking.stop !== undefined,
    });
  }
  const found = [...groups.values()].flatMap(({ view, running }) =>
    findStragglers(view, running).map((straggler) => ({ straggler, most: view.rule.maxInterventions })),
  );
  return inParallel(found, ({ straggler, most }) => handle(services, straggler, most));
}

/** The evidence is recorded first, and the booking marked last, so that the next sweep finishes a half-made one. */
async function handle(services: Services, straggler: Straggler<Running>, most: number): Promise<void> {
  const { tasks, ledgers } = services.store;
  const { attempt, action, baselineMs, thresholdMs } = straggler;
  const { booking, runtimeMs } = attempt;
  const { number = 0 } = booking;
  const ref = parseAttemptId(booking.id);
  const intervention: Intervention = { attempt: number, action, baselineMs, thresholdMs, runtimeMs };
  const task = await tasks.change(ref, (task) => intervene(task, intervention, most));

  if (!task.interventions?.some((made) => made.attempt === number)) {
    await ledgers.mark(booking, { leftToFinish: true });
  } else if (action === "speculate") {
    await startTaskExecution(services, { ...ref, copy: number });
    await ledgers.mark(booking, { copied: true });
  } else {
    const [ran, threshold] = [runtimeMs, thresholdMs].map((milliseconds) =>
      formatSeconds(milliseconds / 1000),
    );
    await stopAttempt(services, booking, {
      cause: "straggler",
      reason: `ran ${ran}, past the threshold of ${threshold}`,
    });
  }
}
