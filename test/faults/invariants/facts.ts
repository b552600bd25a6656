import type { Execution } from "../../../lib/embedded/states/execution.js";
import type { Config } from "../../../lib/model/config.js";
import { isAttemptOf, parseAttemptId, taskId } from "../../../lib/model/execution.js";
import type { JobSpec } from "../../../lib/model/job.js";
import type { Ledger } from "../../../lib/model/ledger.js";
import type { Job } from "../../../lib/model/stored-job.js";
import type { Task } from "../../../lib/model/task.js";
import type { Process } from "../world/process.js";
import type { World } from "../world/world.js";

export const taskOf = (attemptId: string): string => taskId(parseAttemptId(attemptId));

/** The facts are what the table holds now, beside what has really happened. */
export class Facts {
  readonly specs = new Map<string, JobSpec>();
  readonly jobs = new Map<string, Job>();
  readonly tasks = new Map<string, Task>();
  readonly ledgers = new Map<string, Ledger>();
  /** Every configuration that was stored is here, the newest last. */
  readonly configs: { config: Config; replacedAt: number }[] = [];
  readonly submissions: { user: string; key: string; id: string }[] = [];
  /** Every process that was ever started is here, by its attempt's id. */
  readonly processes = new Map<string, Process>();
  /** This holds the time at which each attempt's cause was recorded, by its id. */
  readonly endedAt = new Map<string, number>();
  /** This holds the time since which each Task execution has been waiting for a node. */
  readonly waitingSince = new Map<Execution, number>();
  /** This holds the time at which each held job's user was told that it is held. */
  readonly heldSince = new Map<string, number>();
  /** These attempts' nodes were marked as lost, or taken by another agent. Nobody can stop them until it calls. */
  readonly cutOff = new Set<string>();
  /** These jobs' items were damaged on purpose. `jobs` keeps each as it was before. */
  readonly damaged = new Set<string>();

  /** This describes the inputs that each resolved task must get, by its id. */
  readonly expectedInputs = new Map<string, string>();

  constructor(readonly world: World) {}

  /** Returns the running processes that the scheduler can answer for. */
  live(): Process[] {
    return this.world.processes().filter(({ id }) => !this.cutOff.has(id));
  }

  bookedTasks(): Set<string> {
    return new Set(
      [...this.ledgers.values()].flatMap(({ bookings }) => bookings.map(({ id }) => taskOf(id))),
    );
  }

  /** Returns the configurations that have been active at some moment since then. */
  configsSince(time: number): Config[] {
    return this.configs.filter(({ replacedAt }) => replacedAt >= time).map(({ config }) => config);
  }

  /** Forgets a job that has expired, so that nothing that it ran can count for a later job with its id. */
  forget(job: string): void {
    this.jobs.delete(job);
    this.specs.delete(job);
    for (const byAttempt of [this.processes, this.endedAt, this.cutOff]) {
      for (const id of byAttempt.keys()) if (isAttemptOf(job, id)) byAttempt.delete(id);
    }
  }
}
