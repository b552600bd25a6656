import type { Intervention } from "../model/attempt.js";
import type { StragglerRule } from "../model/job.js";
import { type AttemptHistory, interventionOutcome } from "../policy/stragglers/interventions.js";
import { addInterventionOutcome, addSuccess } from "../policy/stragglers/runtimes.js";
import { findStragglers, type GroupView, type RunningView } from "../policy/stragglers/stragglers.js";

export interface RecordedTask {
  runtimeMs: number;
  /** A second attempt of the task would take this long. */
  copyRuntimeMs: number;
  work?: number;
}

export interface Replay {
  /** The last task finished at this time. */
  timeMs: number;
  /** This is the sum of the run times of all attempts. */
  workMs: number;
  interventions: number;
}

interface ReplayedAttempt extends RunningView {
  isSecond: boolean;
  task: RecordedTask;
  startedAt: number;
  endsAt: number;
  ended?: boolean;
  /** When a task straggles, its two attempts point at each other, and both record the intervention. */
  otherAttempt?: ReplayedAttempt;
  intervention?: Intervention;
}

/** The scheduler keeps this many exact run times for each group, in a job with few groups. */
const SUMMARY_CAPACITY = 256;
const NEVER = Number.POSITIVE_INFINITY;

/** Replays one group on a virtual clock. Its tasks start together, slots are unlimited, and the scan is continuous. */
export function replayGroup(tasks: RecordedTask[], rule: StragglerRule): Replay {
  const view: GroupView = { rule, tasks: tasks.length, unsuccessful: 0, runtimes: undefined };
  const firstAttempts = tasks.map(firstAttempt);
  // Both lists are consumed from the end. No task reaches its threshold before a smaller one does, so the scan looks at
  // one task at a time, which keeps a large group quick. Ties follow the file's order, so that the scan cannot foresee
  // which task is the longer.
  const unscanned = firstAttempts.toSorted((a, b) => (a.work ?? 0) - (b.work ?? 0)).reverse();
  const byEndTime = firstAttempts.toSorted((a, b) => b.endsAt - a.endsAt);
  const copies = new Set<ReplayedAttempt>();
  const replay: Replay = { timeMs: 0, workMs: 0, interventions: 0 };

  function end(attempt: ReplayedAttempt | undefined): void {
    if (!attempt || attempt.ended) return;
    attempt.ended = true;
    copies.delete(attempt);
    replay.workMs += replay.timeMs - attempt.startedAt;
  }

  function succeed(winner: ReplayedAttempt): void {
    const { intervention, work, startedAt, endsAt } = winner;
    end(winner);
    end(winner.otherAttempt);
    view.runtimes = addSuccess(view.runtimes, { runtimeMs: endsAt - startedAt, work }, SUMMARY_CAPACITY);
    if (!intervention) return;
    view.runtimes = addInterventionOutcome(
      view.runtimes,
      interventionOutcome(intervention, attemptsOf(intervention, winner)),
    );
  }

  /** Intervenes if the attempt is a straggler now. Returns the time at which to look at it again. */
  function scan(slow: ReplayedAttempt): number {
    const now = replay.timeMs;
    if (rule.maxInterventions === 0) return NEVER;
    const [eventually] = findStragglers(view, [{ ...slow, runtimeMs: NEVER }]);
    if (!eventually) return NEVER;
    // The threshold is strict, and the clock counts whole milliseconds.
    if (now <= eventually.thresholdMs) return Math.floor(eventually.thresholdMs) + 1;
    const [straggler] = findStragglers(view, [...copies, { ...slow, runtimeMs: now }]);
    if (!straggler) return NEVER;

    slow.intervention = { ...straggler, attempt: 1, runtimeMs: now };
    const second = secondAttempt(slow, now, rule);
    slow.otherAttempt = second;
    byEndTime.splice(byEndTime.findLastIndex(({ endsAt }) => endsAt > second.endsAt) + 1, 0, second);
    if (second.speculative) copies.add(second);
    else end(slow);
    replay.interventions++;
    return now;
  }

  for (let next = byEndTime.at(-1); next; next = byEndTime.at(-1)) {
    const candidate = unscanned.at(-1);
    if (next.ended) byEndTime.pop();
    else if (next.endsAt === replay.timeMs) succeed(next);
    else if (candidate?.ended || candidate?.otherAttempt) unscanned.pop();
    else replay.timeMs = Math.min(next.endsAt, candidate ? scan(candidate) : NEVER);
  }
  return replay;
}

function firstAttempt(task: RecordedTask, index: number): ReplayedAttempt {
  const { work, runtimeMs: endsAt } = task;
  return {
    id: String(index),
    task,
    work,
    startedAt: 0,
    endsAt,
    runtimeMs: 0,
    speculative: false,
    handled: false,
    isSecond: false,
  };
}

function secondAttempt(slow: ReplayedAttempt, now: number, { action }: StragglerRule): ReplayedAttempt {
  const endsAt = now + slow.task.copyRuntimeMs;
  return {
    ...slow,
    otherAttempt: slow,
    startedAt: now,
    endsAt,
    speculative: action === "speculate",
    isSecond: true,
  };
}

/** Returns the task's two attempts as the scheduler would have recorded them. */
function attemptsOf({ action, runtimeMs }: Intervention, winner: ReplayedAttempt): AttemptHistory[] {
  const speculative = action === "speculate";
  const secondWon = winner.isSecond;
  const loserCause = speculative ? "superseded" : "straggler";
  return [
    { number: 1, speculative: false, cause: secondWon ? loserCause : "success" },
    {
      number: 2,
      speculative,
      startedAt: runtimeMs,
      endedAt: winner.endsAt,
      cause: secondWon ? "success" : "superseded",
    },
  ];
}
