import { groupAt, type JobSpec } from "../../model/job.js";
import type { Progress } from "../../model/progress.js";
import type { BlockedBy } from "../../model/report.js";
import { stateOf } from "./counts.js";
import { type Parents, unmetParents } from "./dependencies.js";
import { stageOf } from "./progress.js";

const MAX_GROUPS_NAMED = 10;

/**
 * Names the tasks that keep a task from running. An upstream-failed parent cannot be retried itself, so the task that
 * failed before it is named in its place.
 */
export function blockedBy(spec: JobSpec, progress: Progress, position: number, index: number): BlockedBy {
  const causeOf = (parents: Parents): Parents => {
    let cause = parents;
    while (stageOf(progress, cause) === "upstream-failed") {
      const [earlier] = unmetParents(spec, progress, cause.group, cause.index);
      if (!earlier) break;
      cause = earlier;
    }
    return cause;
  };
  const causes = unmetParents(spec, progress, position, index).slice(0, MAX_GROUPS_NAMED).map(causeOf);
  return [...new Map(causes.map((cause) => [cause.group, cause])).values()].map((cause) => ({
    ...cause,
    group: groupAt(spec, cause.group).name,
    state: stateOf(stageOf(progress, cause)),
  }));
}
