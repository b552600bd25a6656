import { attemptId, type Execution, isSpeculative } from "../../model/execution.js";
import type { GroupSpec } from "../../model/job.js";
import type { NextAction, SettleInput } from "../../model/steps.js";
import type { Task, TaskAttempt } from "../../model/task.js";
import { hasEnded } from "../../model/task.js";
import { findAttempt, roundAttempts, supersededBy, unsettled } from "../../policy/retry/attempts.js";
import { decideRetry } from "../../policy/retry/retry.js";
import { outcomeForJob, settleIteration } from "../../policy/retry/settlement.js";
import { learnFromTask } from "../../policy/sizing/learning.js";
import { sizingInputOf } from "../../policy/sizing/sizing.js";
import { stopAttempt } from "../core/attempts.js";
import { startTaskExecution } from "../core/executions.js";
import { type Fleet, recentFleet } from "../core/fleet.js";
import { recordNodeHealth } from "../core/node-health.js";
import type { Services } from "../core/services.js";
import { readGroup } from "../core/task-context.js";
import { wakeDispatcher } from "../core/wake.js";

/**
 * Decides what follows an attempt, and releases its booking. The order matters, because each write is safe only
 * once those above it have been made. All of them can be made again.
 */
export async function settleAttempt(
  services: Services,
  input: Omit<SettleInput, "excludedClusters">,
): Promise<{ next: NextAction; group: GroupSpec; attempt?: TaskAttempt }> {
  const { store } = services;
  const { spec, configVersion } = await store.jobs.admitted(input.job);
  const [group, fleet] = await Promise.all([
    readGroup(services, input),
    recentFleet(services, configVersion),
  ]);
  const known = await store.sizeHistories.get(spec, group);
  const id = attemptId(input);

  let next!: NextAction;
  const task = await store.tasks.change(input, (before) => {
    const settlement = settleIteration(before, input, input.withdrawn, (attempts) =>
      decideRetry(
        sizingInputOf({ spec, group, fleet }, attempts, known, before.beforeRetry),
        services.random,
      ),
    );
    next = settlement.next;
    return settlement.task;
  });

  const attempt = findAttempt(task, id);
  const ended = attempt && hasEnded(attempt) ? attempt : undefined;
  // The size history is updated before the booking is released, so that the next sibling is booked at the new size.
  if (ended) {
    const earlier = roundAttempts(task)
      .filter(hasEnded)
      .filter(({ number }) => number < ended.number);
    if (learnFromTask(known, ended, earlier) !== known)
      await store.sizeHistories.change(spec, group, (history) => learnFromTask(history, ended, earlier));
  }
  if (ended?.cause === "success") {
    await Promise.all(unsettled(task).map((loser) => stopAttempt(services, loser, supersededBy(ended))));
  } else if (isSpeculative(input)) {
    // This frees the copy's place under the group's cap.
    await Promise.all(
      unsettled(task)
        .filter(({ number }) => number === input.copy)
        .map((original) => store.ledgers.mark(original, { leftToFinish: true })),
    );
  }
  const ledger = input.booked && (await store.ledgers.release({ id, ledger: input.booked.ledger }));
  if (ended) await recordNodeHealth(services, task, ended, ledger);

  await handOver(services, input, task, next, { group, fleet });
  await wakeDispatcher(services);
  return { next, group, attempt };
}

/** Reports the outcome to the job, or the backoff to the dispatcher, or starts the execution that takes over. */
async function handOver(
  services: Services,
  execution: Execution,
  task: Task,
  next: NextAction,
  { group, fleet }: { group: GroupSpec; fleet: Fleet },
): Promise<void> {
  const { job, group: position, index, round, generation } = execution;
  const outcome = task.owner.round === round && outcomeForJob(task, group, fleet.config.limits);
  if (outcome) {
    await services.store.inbox.addOutcome(outcome);
  } else if (next.waitSeconds) {
    await services.store.inbox.addBackoff({
      job,
      group: position,
      index,
      until: services.now() + next.waitSeconds * 1000,
    });
  } else if (task.owner.round === round && task.owner.generation > generation) {
    await startTaskExecution(services, task.owner);
  }
}
