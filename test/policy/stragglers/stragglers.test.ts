import { describe, expect, it } from "vitest";
import type { InterventionOutcome } from "../../../lib/model/attempt.js";
import type { StragglerRule } from "../../../lib/model/job.js";
import type { GroupRuntimes } from "../../../lib/model/runtimes.js";
import { intervene } from "../../../lib/policy/retry/attempts.js";
import { addInterventionOutcome, addSuccess } from "../../../lib/policy/stragglers/runtimes.js";
import {
  assessGroup,
  findStragglers,
  type GroupView,
  type RunningView,
} from "../../../lib/policy/stragglers/stragglers.js";

const MINUTE = 60;

interface GroupCase extends Partial<StragglerRule> {
  tasks: number;
  unsuccessful?: number;
  /** Seconds, or seconds and work. */
  successes: (number | [number, number])[];
  outcomes?: InterventionOutcome[];
}

function group({ tasks, unsuccessful = 0, successes, outcomes = [], ...rule }: GroupCase): GroupView {
  let runtimes: GroupRuntimes | undefined;
  for (const success of successes) {
    const [seconds, work] = typeof success === "number" ? [success] : success;
    runtimes = addSuccess(runtimes, { runtimeMs: seconds * 1000, work }, 256);
  }
  return {
    tasks,
    unsuccessful: unsuccessful,
    runtimes: outcomes.reduce(addInterventionOutcome, runtimes),
    rule: {
      type: "quantile-deviation",
      quantile: 0.5,
      multiplier: 2,
      action: "restart",
      minRuntimeSeconds: 0,
      maxInterventions: 1,
      ...rule,
    },
  };
}

function running(seconds: number, overrides: Partial<RunningView> = {}): RunningView {
  return {
    id: String(seconds),
    runtimeMs: Math.round(seconds * 1000),
    speculative: false,
    handled: false,
    ...overrides,
  };
}

function found(groupCase: GroupCase, ...attempts: (number | RunningView)[]): number[] {
  const views = attempts.map((attempt) => (typeof attempt === "number" ? running(attempt) : attempt));
  return findStragglers(group(groupCase), views).map(({ attempt }) => attempt.runtimeMs / 1000);
}

const times = <Value>(count: number, value: Value) => new Array<Value>(count).fill(value);

function rankFor(tasks: number, quantile: number): number {
  const successes = Array.from({ length: tasks }, (_, rank) => rank);
  return assessGroup(group({ tasks, quantile, successes })).baselineMs! / 1000;
}

// S1 and S13 are about the job file: see stragglers-admission.test.ts.
describe("Cook's vectors", () => {
  it("leaves an attempt below the threshold", () => {
    expect(found({ tasks: 2, successes: [60 * MINUTE] }, 90 * MINUTE)).toEqual([]);
  });

  it("handles every straggler in one scan", () => {
    const groupCase = { tasks: 9, successes: times(6, 60 * MINUTE) };
    expect(found(groupCase, 100 * MINUTE, 190 * MINUTE, 121 * MINUTE)).toEqual([190 * MINUTE, 121 * MINUTE]);
  });

  it("waits for the success at the rank", () => {
    expect(found({ tasks: 3, successes: [60 * MINUTE] }, 180 * MINUTE, 190 * MINUTE)).toEqual([]);
  });

  it("restarts a straggler, and gives its evidence", () => {
    const slow = running(190 * MINUTE);
    const stragglers = findStragglers(group({ tasks: 2, successes: [60 * MINUTE] }), [slow]);
    expect(stragglers).toEqual([
      { attempt: slow, action: "restart", baselineMs: 3_600_000, thresholdMs: 7_200_000 },
    ]);
    expect(stragglers[0]?.attempt).toBe(slow);
  });

  it("catches `sleep 1200` beside `true`, but unlike Cook only after minRuntime", () => {
    expect(found({ tasks: 2, successes: [0.005], minRuntimeSeconds: 10 }, 10, 10.001)).toEqual([10.001]);
  });

  it("is strict, and unlike Cook counts 120.9 s as more than 120 s", () => {
    expect(found({ tasks: 2, successes: [60] }, 120, 120.001, 120.9, 121)).toEqual([121, 120.9, 120.001]);
  });

  it("unlike Cook, does not take a baseline of 0.9 s for zero", () => {
    expect(found({ tasks: 2, successes: [0.9] }, 0.9, 1, 1.8, 1.801)).toEqual([1.801]);
  });

  it.each([
    [1, 0.5, 0],
    [2, 0.99, 0],
    [3, 0.5, 1],
    [4, 0.5, 1],
    [10, 0.5, 4],
    [10, 0.9, 8],
    [100, 0.95, 94],
  ])("ranks %d tasks at %d as %d", (tasks, quantile, rank) => {
    expect(rankFor(tasks, quantile)).toBe(rank);
  });

  it("unlike Cook, does not let floating point lower any rank", () => {
    for (let percent = 1; percent < 100; percent++) expect(rankFor(101, percent / 100)).toBe(percent);
  });

  it("sorts the successes", () => {
    const groupCase = { tasks: 5, successes: [40, 10, 30, 20] };
    expect(assessGroup(group(groupCase))).toEqual({
      baselineMs: 30_000,
      thresholdMs: 60_000,
      interventions: 0,
    });
    expect(found(groupCase, 60, 61)).toEqual([61]);
  });

  it("unlike Cook, does not wait for tasks that can never succeed", () => {
    expect(found({ tasks: 5, successes: [10, 10] }, 9999)).toEqual([]);
    expect(found({ tasks: 5, unsuccessful: 2, successes: [10, 10] }, 9999)).toEqual([9999]);
  });
});

describe("the threshold", () => {
  it("is not lowered by floating point", () => {
    expect(found({ tasks: 2, multiplier: 1.15, successes: [0.1] }, 0.115, 0.116)).toEqual([0.116]);
  });

  it("is unknown while nothing has succeeded", () => {
    expect(assessGroup(group({ tasks: 2, unsuccessful: 2, successes: [] }))).toEqual({ interventions: 0 });
  });

  it.each([
    [undefined, 24_000],
    [1, 24_000],
    [3, 24_000],
    [15, 120_000],
  ])(
    "for a task of size %s is weighted, upwards only, by the median size up to the rank",
    (work, thresholdMs) => {
      const view = group({
        tasks: 7,
        successes: [
          [9, 1],
          [10, 4],
          [11, 2],
          [12, 50],
          [13, 900],
        ],
      });
      expect(findStragglers(view, [running(999, { work })])).toMatchObject([{ thresholdMs }]);
    },
  );
});

describe("eager speculation", () => {
  it("leaves a 2 s task among 0.2 s ones below a floor of 30 s", () => {
    expect(
      found({ tasks: 10, successes: times(9, 0.2), action: "speculate", minRuntimeSeconds: 30 }, 2),
    ).toEqual([]);
  });

  it("restarts a task that really is 5 times longer maxInterventions times, then lets it finish", () => {
    const groupCase = { tasks: 10, successes: times(9, 10), maxInterventions: 2 };
    const restart = (attempt: number) => ({
      attempt,
      action: "restart",
      baselineMs: 1,
      thresholdMs: 1,
      runtimeMs: 2,
    });
    const restarted = (earlier: number) => {
      const attempts = [1, 2, 3].map((number) => ({ id: `j.0.0.0.0.0.${number}`, number }));
      const task = { owner: { round: 0 }, attempts, interventions: [1, 2].slice(0, earlier).map(restart) };
      return intervene(task, restart(earlier + 1), groupCase.maxInterventions) === task
        ? []
        : found(groupCase, 49);
    };
    expect([0, 1, 2].map(restarted)).toEqual([[49], [49], []]);
  });
});

describe("copies", () => {
  const groupCase = (tasks: number): GroupCase => ({
    tasks,
    successes: times(tasks - 4, 1),
    action: "speculate",
  });

  it.each([
    [9, [8]],
    [19, [8]],
    [30, [8, 7, 6]],
  ])("are capped at a tenth of %d tasks and at least one, the latest first", (tasks, copied) => {
    expect(found(groupCase(tasks), 5, 8, 6, 7)).toEqual(copied);
  });

  it("count once against the cap, whether waiting, running or outliving the original", () => {
    const original = running(9, { handled: true });
    const copy = running(8, { speculative: true });
    for (const live of [[original], [original, copy], [copy]])
      expect(found(groupCase(20), ...live, 5, 6)).toEqual([6]);
  });

  it("are never copied themselves", () => {
    const copy = running(8, { speculative: true });
    expect(found({ ...groupCase(50), maxInterventions: 5 }, copy)).toEqual([]);
  });
});

describe("interventions that do not help", () => {
  const groupCase = (tasks: number, ...outcomes: InterventionOutcome[][]): GroupCase => ({
    tasks,
    successes: times(tasks - 1, 1),
    outcomes: outcomes.flat(),
  });

  it("stop after three, with a reason", () => {
    expect(found(groupCase(20, times(2, "no-faster")), 9)).toEqual([9]);
    expect(found(groupCase(20, times(3, "no-faster")), 9)).toEqual([]);
    expect(assessGroup(group(groupCase(20, times(3, "no-faster"), ["not-run"])))).toMatchObject({
      interventions: 4,
      stopped: expect.stringContaining("3 of 3 interventions were no faster, so Drover makes no more"),
    });
  });

  it("go on for three more for each that helped", () => {
    expect(found(groupCase(20, ["faster"], times(5, "no-faster")), 9)).toEqual([9]);
    expect(found(groupCase(20, ["faster"], times(6, "no-faster")), 9)).toEqual([]);
  });

  it("go on for a hundredth of a large group", () => {
    expect(found(groupCase(1000, times(9, "no-faster")), 9)).toEqual([9]);
    expect(found(groupCase(1000, times(10, "no-faster")), 9)).toEqual([]);
  });

  it("are not judged by copies that never ran", () => {
    expect(found(groupCase(20, times(10, "not-run")), 9)).toEqual([9]);
  });
});
