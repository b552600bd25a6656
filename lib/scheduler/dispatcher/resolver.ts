import type { Progress } from "../../model/progress.js";
import { isDeferred } from "../../policy/progress/deferral.js";
import { countTasks } from "../../policy/progress/progress.js";
import { newVersion } from "../../store/documents.js";
import type { ActiveJob } from "../core/state.js";
import type { Cycle } from "./context.js";

/** A request that has had no answer for this long is made again. A second answer does no harm. */
const ANSWER_WITHIN_MS = 120_000;

/** Asks the resolver for a job's next batch, unless it is at work on one. The job's progress must be stored. */
export async function askResolver(
  { services, cache, state }: Cycle,
  job: ActiveJob,
  progress: Progress,
): Promise<void> {
  const { id } = job.stored;
  const asked = cache.resolveRequests.get(id);
  const isAnswered = job.notices.some(({ resolved }) => resolved && resolved.request === asked?.request);
  if (asked && !isAnswered && state.now - asked.at < ANSWER_WITHIN_MS) return;
  cache.resolveRequests.delete(id);
  if (!job.started || isDeferred(job.stored, progress) || countTasks(progress, "resolving") === 0) return;
  const request = newVersion();
  await services.invokeResolver({ job: id, request });
  cache.resolveRequests.set(id, { request, at: state.now });
}
