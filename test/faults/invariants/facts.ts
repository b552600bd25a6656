import { parseAttemptId, taskId } from "../../../lib/model/execution.js";
import type { JobSpec } from "../../../lib/model/job.js";
import type { Ledger } from "../../../lib/model/ledger.js";
import type { Job } from "../../../lib/model/stored-job.js";
import type { Task } from "../../../lib/model/task.js";
import type { Process } from "../world/process.js";
import type { World } from "../world/world.js";

export const taskOf = (attemptId: string): string => taskId(parseAttemptId(attemptId));

/** What the table holds now, beside what has really run. */
export class Facts {
  readonly specs = new Map<string, JobSpec>();
  readonly jobs = new Map<string, Job>();
  readonly tasks = new Map<string, Task>();
  readonly ledgers = new Map<string, Ledger>();
  /** By attempt id: every process that was ever started. */
  readonly processes = new Map<string, Process>();
  /** By attempt id: when its cause was recorded. */
  readonly endedAt = new Map<string, number>();
  /** Attempts whose node was given up for lost, or taken by another agent. Nobody can stop them until it calls. */
  readonly cutOff = new Set<string>();

  constructor(readonly world: World) {}

  /** The processes that are running, and that the scheduler can answer for. */
  live(): Process[] {
    return this.world.nodes.flatMap(({ running }) =>
      [...running.values()].filter(({ id }) => !this.cutOff.has(id)),
    );
  }
}
