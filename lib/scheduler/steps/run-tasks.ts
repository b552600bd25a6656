import type { JobRef } from "../../model/execution.js";
import type { Token } from "../../model/steps.js";
import { checkAwaitedJobs } from "../core/after.js";
import type { Services } from "../core/services.js";
import { notifyDispatcher } from "../core/wake.js";

/** Hands the job to the dispatcher, which answers the token when no task is left to run. */
export async function runTasks(
  services: Services,
  { input, ...token }: Token & { input: JobRef },
): Promise<void> {
  await checkAwaitedJobs(services, input.job);
  await services.store.jobEntries.saveToken(input, token);
  await notifyDispatcher(services, { job: input });
}
