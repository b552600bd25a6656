import type { Execution } from "../../model/execution.js";
import { type AttemptRef, isFirstIteration } from "../../model/execution.js";
import { type GroupSpec, groupAt, type JobSpec } from "../../model/job.js";
import type { FleetSummary } from "../../model/load.js";
import type { LastAttempt, TaskAttempt } from "../../model/task.js";
import { groupInRound } from "../../policy/progress/progress.js";
import { roundAttempts, taskFor } from "../../policy/retry/attempts.js";
import { readFleetSummary, recentFleet } from "./fleet.js";
import type { Services } from "./services.js";

/** Holds what a step of the Task machine needs to know about its task. */
export interface TaskContext {
  spec: JobSpec;
  group: GroupSpec;
  fleet: FleetSummary;
  /** These are the attempts of the current round. */
  attempts: TaskAttempt[];
  /** The next attempt will take this number. */
  number: number;
  beforeRetry?: LastAttempt;
}

/** A task's first iteration, which for most tasks is the only one, needs only what is cached. */
export async function readTaskContext(services: Services, ref: AttemptRef): Promise<TaskContext> {
  const { spec, configVersion } = await services.store.jobs.admitted(ref.job);
  const first = isFirstIteration(ref);
  const [group, fleet, stored] = await Promise.all([
    readGroup(services, ref),
    first ? recentFleet(services, configVersion) : readFleetSummary(services),
    first ? undefined : services.store.tasks.get(ref),
  ]);
  const task = taskFor(stored, ref);
  return {
    spec,
    group,
    fleet,
    attempts: roundAttempts(task),
    number: task.attemptCount + 1,
    beforeRetry: task.beforeRetry,
  };
}

export async function readGroup({ store }: Services, { job, group, round }: Execution): Promise<GroupSpec> {
  const [spec, retried] = await Promise.all([
    store.jobs.spec(job),
    round > 0 ? store.jobs.get(job) : undefined,
  ]);
  return retried ? groupInRound(spec, retried.progress, group, round) : groupAt(spec, group);
}
