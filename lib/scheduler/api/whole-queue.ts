import pMap from "p-map";
import type { GroupDemand } from "../../model/load.js";
import { OPEN_STAGES } from "../../model/progress.js";
import { allPositions, progressAt } from "../../policy/progress/progress.js";
import { countOf } from "../../policy/progress/run-lengths.js";
import type { Queue } from "../core/queue.js";
import { backlogFor, readQueue } from "../core/queue.js";
import type { Services } from "../core/services.js";
import type { SchedulerState } from "../core/state.js";

/** A report reads this many jobs of each backlog, and counts one task for each of the rest. */
const JOBS_COUNTED = 1000;

/** Returns the queue as reports show it, with every group in view, and with the tasks of the jobs in backlogs. */
export async function readWholeQueue(
  { store }: Services,
  state: SchedulerState,
  except?: string,
): Promise<Queue> {
  const queue = await readQueue(state, ({ progress }) =>
    allPositions(progress).filter(
      (at) => countOf(progressAt(progress, at).stages, "ready", ...OPEN_STAGES) > 0,
    ),
  );
  // The jobs in a backlog resemble those of the same kind that are in view. So their tasks are added to the demand
  // of one job in view.
  const standIns = new Map<string, GroupDemand>();
  for (const demand of queue.snapshot.jobs) {
    const job = state.jobs.get(demand.id);
    const [group] = demand.groups;
    if (job?.started && group && demand.id !== except)
      standIns.set(backlogFor(job, demand, state.fleet), group);
  }
  const addTasks = async ([backlog, length]: [string, number]): Promise<void> => {
    const group = standIns.get(backlog);
    if (!group) return;
    const oldest = await store.backlogs.oldest(backlog, JOBS_COUNTED);
    const unread = oldest.length === JOBS_COUNTED ? Math.max(0, length - JOBS_COUNTED) : 0;
    group.ready += oldest.reduce((sum, { job, tasks }) => sum + (state.jobs.has(job) ? 0 : tasks), unread);
  };
  await pMap(state.backlogs, addTasks, { concurrency: 16 });
  return queue;
}
