// A job's `onEnd` is kept apart from its groups, so that counts, dependencies and `maxFailures` never see it.
import { ConflictError } from "../../model/errors.js";
import type { Progress, Stage } from "../../model/progress.js";
import { hasTasksLeft, isOpen } from "./progress.js";

export function withOnEndStage(progress: Progress, stage: Stage): Progress {
  return progress.onEnd ? { ...progress, onEnd: { ...progress.onEnd, stage } } : progress;
}

/**
 * Returns the progress with which a job goes on after a retry or a skip. If its tasks had all ended, it will now end
 * again, and so its `onEnd` gets a new round.
 */
export function withNextOnEnd(before: Progress, after: Progress): Progress {
  const { onEnd } = before;
  if (!onEnd) return after;
  if (isOpen(onEnd.stage))
    throw new ConflictError("the job is running its onEnd: wait for it to end, and then try again");
  const hasRun = onEnd.stage !== "blocked" && !hasTasksLeft(before);
  return { ...after, onEnd: hasRun ? { stage: "blocked", round: onEnd.round + 1 } : onEnd };
}
