import type { Intervention } from "../model/attempt.js";
import type { StragglerRule } from "../model/job.js";
import { type AttemptHistory, interventionOutcome } from "../policy/stragglers/interventions.js";
import { addInterventionOutcome, addSuccess } from "../policy/stragglers/runtimes.js";
import { findStragglers, type GroupView, type RunningView } from "../policy/stragglers/stragglers.js";

export interface RecordedTask {
  runtimeMs: number;
  /** How long a second attempt takes. */
  copyRuntimeMs: number;
  work?: number;
}

export interface Replay {
  /** When the last task finished. */
  timeMs: number;
  /** The run times of all attempts, added up. */
  workMs: number;
  interventions: number;
}

interface Run extends RunningView {
  isSecond: boolean;
  task: RecordedTask;
  startedAt: number;
  endsAt: number;
  ended?: boolean;
  /** The other attempt of a task that straggled, and what was done. */
  rival?: Run;
  intervention?: Intervention;
}

/** The successes that the scheduler lists exactly, for a job with few groups. */
const SUMMARY_CAPACITY = 256;
const NEVER = Number.POSITIVE_INFINITY;

/** Runs one group on a virtual clock: its tasks start together, slots are free, and the scan is continuous. */
export function replayGroup(tasks: RecordedTask[], rule: StragglerRule): Replay {
  const view: GroupView = { rule, tasks: tasks.length, unsuccessful: 0, runtimes: undefined };
  const firsts = tasks.map(firstAttempt);
  // Both are taken from the end. No task reaches its threshold before a smaller one, so the scan looks at one
  // at a time, which keeps a large group quick. Ties go by the file's order, which gives it no foresight.
  const untouched = firsts.toSorted((a, b) => (a.work ?? 0) - (b.work ?? 0)).reverse();
  const endings = firsts.toSorted((a, b) => b.endsAt - a.endsAt);
  const copies = new Set<Run>();
  const replay: Replay = { timeMs: 0, workMs: 0, interventions: 0 };

  function end(run: Run | undefined): void {
    if (!run || run.ended) return;
    run.ended = true;
    copies.delete(run);
    replay.workMs += replay.timeMs - run.startedAt;
  }

  function succeed(winner: Run): void {
    const { intervention, work, startedAt, endsAt } = winner;
    end(winner);
    end(winner.rival);
    view.runtimes = addSuccess(view.runtimes, { runtimeMs: endsAt - startedAt, work }, SUMMARY_CAPACITY);
    if (!intervention) return;
    view.runtimes = addInterventionOutcome(
      view.runtimes,
      interventionOutcome(intervention, attemptsOf(intervention, winner)),
    );
  }

  /** Acts if the attempt is a straggler now. Otherwise says when it will be, should nothing end first. */
  function scan(slow: Run): number {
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
    slow.rival = second;
    endings.splice(endings.findLastIndex(({ endsAt }) => endsAt > second.endsAt) + 1, 0, second);
    if (second.speculative) copies.add(second);
    else end(slow);
    replay.interventions++;
    return now;
  }

  for (let next = endings.at(-1); next; next = endings.at(-1)) {
    const suspect = untouched.at(-1);
    if (next.ended) endings.pop();
    else if (next.endsAt === replay.timeMs) succeed(next);
    else if (suspect?.ended || suspect?.rival) untouched.pop();
    else replay.timeMs = Math.min(next.endsAt, suspect ? scan(suspect) : NEVER);
  }
  return replay;
}

function firstAttempt(task: RecordedTask, index: number): Run {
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

function secondAttempt(slow: Run, now: number, { action }: StragglerRule): Run {
  const endsAt = now + slow.task.copyRuntimeMs;
  return {
    ...slow,
    rival: slow,
    startedAt: now,
    endsAt,
    speculative: action === "speculate",
    isSecond: true,
  };
}

/** The task's two attempts, as the scheduler would have recorded them. */
function attemptsOf({ action, runtimeMs }: Intervention, winner: Run): AttemptHistory[] {
  const speculative = action === "speculate";
  const secondWon = winner.isSecond;
  const beaten = speculative ? "superseded" : "straggler";
  return [
    { number: 1, speculative: false, cause: secondWon ? beaten : "success" },
    {
      number: 2,
      speculative,
      startedAt: runtimeMs,
      endedAt: winner.endsAt,
      cause: secondWon ? "success" : "superseded",
    },
  ];
}
