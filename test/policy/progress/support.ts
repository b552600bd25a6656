import type { Dependency, JobSpec } from "../../../lib/model/job.js";
import type { Progress, TaskOutcome } from "../../../lib/model/progress.js";
import { applyOutcomes, openTasks } from "../../../lib/policy/progress/outcomes.js";
import { roundOf } from "../../../lib/policy/progress/progress.js";

export function on(group: number, overrides: Partial<Dependency> = {}): Dependency {
  return { group, mode: "all", keys: [], when: "succeeded", ...overrides };
}

export function anOutcome(overrides: Partial<TaskOutcome> = {}): TaskOutcome {
  const task = { job: "job", group: 0, index: 0, round: 0 };
  return {
    ...task,
    state: "succeeded",
    causes: ["success"],
    memory: [3, 2, 1],
    interventions: [],
    ...overrides,
  };
}

export function open(progress: Progress, group: number, count = 100): Progress {
  return openTasks(progress, [{ group, count }]).progress;
}

/** Opens a group's first ready tasks, and ends them as given. */
export function finish(
  spec: JobSpec,
  before: Progress,
  group: number,
  ...states: TaskOutcome["state"][]
): Progress {
  const { progress, opened } = openTasks(before, [{ group, count: states.length }]);
  const outcomes = opened.map((task, at) =>
    anOutcome({ ...task, round: roundOf(progress, task), state: states[at] }),
  );
  return applyOutcomes(spec, progress, outcomes);
}
