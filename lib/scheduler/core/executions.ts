import {
  type Execution,
  executionName,
  executionOf,
  jobExecutionName,
  jobRefSpelling,
} from "../../model/execution.js";
import { groupAt } from "../../model/job.js";
import type { Job } from "../../model/stored-job.js";
import type { Services } from "./services.js";

/** Returns whether the execution is running now. It is not running if it was started earlier and has ended. */
export async function startTaskExecution(services: Services, execution: Execution): Promise<boolean> {
  const { name } = groupAt(await services.store.jobs.spec(execution.job), execution.group);
  return services.stateMachines.start("task", executionName(execution, name), executionOf(execution));
}

/** Starts the execution of a job that the API stored or reopened. */
export async function startJobExecution(
  { store, stateMachines }: Services,
  job: Job,
  round = job.round,
): Promise<void> {
  const ref = { job: job.id, round };
  await (job.round === 0 ? store.jobs.index(job) : store.jobs.alignExpiry(job));
  await stateMachines.start("job", jobExecutionName(ref), { stored: jobRefSpelling.write(ref) });
}
