import { type TaskRef, taskId } from "../../model/execution.js";
import { groupAt, type JobSpec } from "../../model/job.js";
import type { Progress } from "../../model/progress.js";
import { progressAt } from "../../policy/progress/progress.js";
import { differences, valueAt } from "../../policy/progress/run-lengths.js";
import type { Services } from "../core/services.js";

/** One call reads the records of at most this many tasks. Any others count with all of their items. */
const MAX_TASKS_READ = 1000;

/** Counts the items that a skip drops. These are the skipped tasks' items that no attempt has completed. */
export async function countSkippedItems(
  { store }: Services,
  job: string,
  spec: JobSpec,
  [before, after]: [Progress, Progress],
): Promise<number> {
  const skipped = after.groups.flatMap(({ stages }, group) =>
    differences(progressAt(before, group).stages, stages)
      .filter((index) => ["skipped", "skipping"].includes(valueAt(stages, index)))
      .map((index): TaskRef => ({ job, group, index })),
  );
  const chunks = skipped.filter(({ group }) => groupAt(spec, group).chunk > 1);
  const tasks = await store.tasks.getMany(chunks.slice(0, MAX_TASKS_READ));
  return skipped.reduce((total, ref) => {
    const { chunk, itemCount } = groupAt(spec, ref.group);
    const attempts = tasks.get(taskId(ref))?.attempts ?? [];
    const done = Math.max(0, ...attempts.map(({ failedItem }) => (failedItem?.position ?? 1) - 1));
    return total + Math.min(chunk, itemCount - ref.index * chunk) - done;
  }, 0);
}
