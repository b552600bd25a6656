import { groupBy } from "../../model/collections.js";
import { isAttemptOf, parseAttemptId } from "../../model/execution.js";
import type { TaskOutcome } from "../../model/progress.js";
import type { Job } from "../../model/stored-job.js";
import type { Opening } from "../../policy/dispatch/opening.js";
import { stopFor } from "../../policy/progress/control.js";
import { openTasks } from "../../policy/progress/outcomes.js";
import { completionOf, firstExecution } from "../../policy/progress/progress.js";
import { stopAttempt } from "../core/attempts.js";
import { startTaskExecution } from "../core/executions.js";
import { inParallel } from "../core/parallel.js";
import type { ActiveJob } from "../core/state.js";
import type { Cycle } from "./context.js";

export function advanceJobs(cycle: Cycle, openings: Opening[]): Promise<void> {
  const { jobs, inbox } = cycle.state;
  const openingsOf = groupBy(openings, ({ job }) => job);
  const outcomesOf = groupBy(inbox.outcomes, ({ job }) => job);
  return inParallel(jobs, ([id, job]) =>
    advance(cycle, job, openingsOf.get(id) ?? [], outcomesOf.get(id) ?? []),
  );
}

/** One write stores a job's outcomes, releases their dependents and opens tasks. Everything else follows from it. */
async function advance(
  cycle: Cycle,
  job: ActiveJob,
  openings: Opening[],
  outcomes: TaskOutcome[],
): Promise<void> {
  const { services } = cycle;
  const { stored, version } = job;
  const { progress, opened } = openTasks(job.progress, openings);
  if (
    progress !== stored.progress &&
    !(await services.store.jobs.replace({ ...stored, progress }, version))
  ) {
    cycle.unfinished = true;
    return;
  }
  cycle.done.outcomes.push(...outcomes);

  await inParallel(opened, (task) => startTaskExecution(services, firstExecution(stored.id, progress, task)));
  await stopCancelled(cycle, job);
  await answerRunTasks(cycle, { ...stored, progress });
}

function stopCancelled({ services, state }: Cycle, { stored, progress }: ActiveJob): Promise<void> {
  const running = [...state.bookings.values()].filter(({ id, stop }) => !stop && isAttemptOf(stored.id, id));
  return inParallel(running, async (booking) => {
    const stop = stopFor(progress, parseAttemptId(booking.id));
    if (stop) await stopAttempt(services, booking, stop);
  });
}

/** A job's execution moves on to Summarize once no task is left to run, or once a later round has replaced it. */
async function answerRunTasks({ services, state }: Cycle, { id, round, progress }: Job): Promise<void> {
  for (const entry of state.inbox.jobs) {
    const isOver =
      entry.job === id && (entry.round < round || (entry.round === round && completionOf(progress)));
    if (!isOver || !entry.token) continue;
    await services.stateMachines.answer(entry.token, {});
    await services.store.inbox.dropJobToken(entry);
  }
}
