import { orUnreadable } from "../../model/errors.js";
import { orStagingError } from "../../model/files.js";
import type { JobSpec } from "../../model/job.js";
import { groupAt } from "../../model/job.js";
import type { Resolution, Resolved, ResolvedGroup, ResolveRequest } from "../../model/reuse.js";
import type { Job } from "../../model/stored-job.js";
import { epochOf, progressAt } from "../../policy/progress/progress.js";
import { countOf, indexesOf } from "../../policy/progress/run-lengths.js";
import { tallyChanges } from "../../policy/reuse/definition.js";
import { storedJobContext } from "../core/files/job-files.js";
import { expandFromLists, producerOutputs } from "../core/files/lists.js";
import { withCurrentSources } from "../core/files/sources.js";
import type { Services } from "../core/services.js";
import { digestOf } from "../core/submission.js";
import { notifyDispatcher } from "../core/wake.js";
import { failure, resolveFiles, resolveResumed } from "./tasks.js";

/** One answer covers at most this many tasks and groups, so that it is small and the dispatcher gets it soon. */
const BATCH = { tasks: 1000, groups: 100, ms: 5000 };

/**
 * Deals with a batch of a job's tasks whose parents have ended. It finds their inputs, reuses those that it can, and
 * tells the dispatcher. A second call for the same tasks gives the same answer.
 */
export async function resolve(services: Services, request: ResolveRequest): Promise<void> {
  const job = await orUnreadable(services.store.jobs.get(request.job));
  const answer = job && !(job instanceof Error) ? await orUnreadable(resolveJob(services, job)) : undefined;
  // A job that cannot be read gets no answer, since the dispatcher would at once ask again.
  if (answer && !(answer instanceof Error))
    await notifyDispatcher(services, { resolved: { ...request, ...answer } });
}

type Answer = Omit<Resolved, keyof ResolveRequest>;

async function resolveJob(services: Services, job: Job): Promise<Answer> {
  const spec = await services.store.jobs.currentSpec(job);
  const { progress } = job;
  const positions = [...spec.groups.keys()].filter(
    (group) => countOf(progressAt(progress, group).stages, "resolving") > 0,
  );
  const waitingForLists = positions.filter((position) => groupAt(spec, position).lists);
  if (waitingForLists.length > 0) return expandGroups(services, job, waitingForLists);

  const answer: Answer = { epoch: epochOf(progress), groups: [] };
  const deadline = services.now() + BATCH.ms;
  let left = BATCH.tasks;
  for (const position of positions.slice(0, BATCH.groups)) {
    const indexes = [...indexesOf(progressAt(progress, position).stages, "resolving")].slice(0, left);
    const batch = { services, job, spec, position, indexes };
    const { resolutions, warnings } = await (groupAt(spec, position).files
      ? resolveFiles(batch)
      : resolveResumed(batch));
    answer.groups.push(summaryOf(position, resolutions));
    for (const [index, warning] of warnings)
      answer.warned = {
        group: position,
        index,
        warning,
        ...answer.warned,
        tasks: (answer.warned?.tasks ?? 0) + 1,
      };
    left -= resolutions.size;
    if (left === 0 || services.now() > deadline) break;
  }
  return answer;
}

function summaryOf(group: number, resolutions: Map<number, Resolution>): ResolvedGroup {
  const summary: ResolvedGroup = { group, reused: [], ready: [], failed: [], changes: [] };
  for (const [index, { error, reused, change }] of resolutions) {
    summary[error ? "failed" : reused ? "reused" : "ready"].push(index);
    if (change) summary.changes.push({ change, tasks: 1 });
  }
  return { ...summary, changes: tallyChanges(summary.changes) };
}

/** The expanded spec is stored once, under a name of its own, and counts only when the dispatcher takes the answer. */
async function expandGroups(services: Services, job: Job, positions: number[]): Promise<Answer> {
  const { jobs, resolutions } = services.store;
  const answer: Answer = { epoch: epochOf(job.progress), groups: [] };
  const expanded: number[] = [];
  let spec = await jobs.wholeSpec(job);
  const expand = async (position: number): Promise<JobSpec | undefined> => {
    const context = await storedJobContext(services, await withCurrentSources(services, job), spec);
    return expandFromLists(context, position, (producer) => producerOutputs(context, job.progress, producer));
  };
  for (const position of positions) {
    const next = await orStagingError(expand(position));
    if (next instanceof Error) {
      const failed = new Map([[0, failure(answer.epoch, next)]]);
      await resolutions.put({ job: job.id, group: position }, failed);
      answer.groups.push(summaryOf(position, failed));
    } else if (next) {
      spec = next;
      expanded.push(position);
    }
  }
  if (expanded.length === 0) return answer;
  const name = digestOf(job.digest, job.progress.expansions, expanded);
  await jobs.putAdmitted(job.id, name, { ...(await jobs.admitted(job.id)), spec });
  return { ...answer, expansion: { spec: name, groups: expanded } };
}
