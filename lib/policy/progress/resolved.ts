import type { JobSpec } from "../../model/job.js";
import { groupAt } from "../../model/job.js";
import type { Progress, Stage } from "../../model/progress.js";
import type { Resolved } from "../../model/reuse.js";
import { tallyChanges } from "../reuse/definition.js";
import { followDependencies, reconsiderAll } from "./dependencies.js";
import { stopAtMaxFailures } from "./outcomes.js";
import { epochOf, progressAt, roundOf, stageOf } from "./progress.js";
import { uniform, valueAt, withValues } from "./run-lengths.js";

/** A job's item keeps the changes of this many groups. Each task's own change is in its resolution. */
const MAX_GROUPS_WITH_CHANGES = 32;

/** Moves the tasks that the resolver has dealt with. An answer that comes twice, or from an earlier epoch, changes nothing. */
export function applyResolved(spec: JobSpec, before: Progress, resolved: Resolved): Progress {
  if (resolved.epoch !== epochOf(before)) return before;
  const after = { ...before, groups: [...before.groups], changes: { ...before.changes } };
  let hasMoved = false;
  for (const { group, changes, ...tasks } of resolved.groups) {
    const own = progressAt(after, group);
    const moves = (["reused", "ready", "failed"] as const).flatMap((stage) =>
      tasks[stage]
        .filter((index) => valueAt(own.stages, index) === "resolving")
        .map((index) => [index, stage] as const),
    );
    if (moves.length === 0) continue;
    hasMoved = true;
    after.groups[group] = { ...own, stages: withValues<Stage>(own.stages, moves) };
    const known = after.changes[group];
    if (changes.length > 0 && (known || Object.keys(after.changes).length < MAX_GROUPS_WITH_CHANGES))
      after.changes[group] = tallyChanges([...(known ?? []), ...changes]);
  }
  if (!hasMoved) return before;
  const { warned } = resolved;
  if (warned)
    after.warned = { ...warned, ...before.warned, tasks: (before.warned?.tasks ?? 0) + warned.tasks };
  return stopAtMaxFailures(spec, before, followDependencies(spec, before, after));
}

/** Returns true if the groups still wait for this expansion. */
export function awaitsExpansion(progress: Progress, { epoch, expansion }: Resolved): boolean {
  const awaits = (group: number): boolean => stageOf(progress, { group, index: 0 }) === "resolving";
  return epoch === epochOf(progress) && expansion !== undefined && expansion.groups.every(awaits);
}

/** Gives the groups their tasks in place of their placeholders. `spec` is the expanded one. */
export function applyExpansion(
  spec: JobSpec,
  before: Progress,
  expansion: NonNullable<Resolved["expansion"]>,
): Progress {
  const groups = [...before.groups];
  for (const group of expansion.groups) {
    const { tasks } = groupAt(spec, group);
    groups[group] = {
      stages: uniform<Stage>("blocked", tasks),
      rounds: uniform(roundOf(before, { group, index: 0 }), tasks),
      notable: uniform(false, tasks),
    };
  }
  const expansions = [...(before.expansions ?? []), expansion.spec];
  return reconsiderAll(spec, { ...before, groups, expansions, epoch: epochOf(before) + 1 });
}
