import { getOrInsert, groupBy } from "../../model/collections.js";
import type { TaskRef } from "../../model/execution.js";
import type { Dependency, GroupSpec, JobSpec } from "../../model/job.js";
import { groupAt, itemsOf } from "../../model/job.js";
import type { Progress, Stage } from "../../model/progress.js";
import { followDependencies } from "../progress/dependencies.js";
import type { Link } from "../progress/links.js";
import { dependenciesAt, graphOf, linksOf } from "../progress/links.js";
import { hasSucceeded, initialProgress, progressAt } from "../progress/progress.js";
import { valueAt, withValues } from "../progress/run-lengths.js";
import { definitionOf, taskIdentity } from "./definition.js";
import { rerunTest } from "./rerun.js";

/** Maps each group's position to its reused tasks, and each of those to the earlier job's task that it stands for. */
export type Counterparts = Map<number, Map<number, Omit<TaskRef, "job">>>;

export interface EarlierJob {
  spec: JobSpec;
  progress: Progress;
}

/** Says whether the cache will give a task that declares files the same outputs that the earlier task had. */
type HasSameFiles = (task: Omit<TaskRef, "job">, earlier: Omit<TaskRef, "job">) => boolean;

/**
 * Decides which of an earlier job's successes a new job keeps. A task is kept if its definition is unchanged, and it
 * has the same parents, all of which are reused too. Both specs must hold all their items.
 */
export function resumedTasks(spec: JobSpec, earlier: EarlierJob, hasSameFiles: HasSameFiles): Counterparts {
  const positions = new Map(earlier.spec.groups.map(({ name }, position) => [name, position]));
  const reused: Counterparts = new Map();
  for (const position of graphOf(spec).order) {
    const group = groupAt(spec, position);
    const old = positions.get(group.name);
    if (old === undefined || group.lists || !group.files !== !groupAt(earlier.spec, old).files) continue;
    const mustRun = rerunTest(group);
    const hasSameParents = group.files
      ? undefined
      : parentsTest({ spec, position }, { ...earlier, position: old }, reused);
    const isUnchanged = ([index, oldIndex]: [number, number]): boolean =>
      hasSameParents
        ? hasSameParents(index, oldIndex) && !mustRun(itemsOf(group, index))
        : hasSameFiles({ group: position, index }, { group: old, index: oldIndex });
    const pairs = pairTasks(group, earlier, old).filter(isUnchanged);
    reused.set(position, new Map(pairs.map(([index, oldIndex]) => [index, { group: old, index: oldIndex }])));
  }
  return new Map([...reused].filter(([position, tasks]) => tasks.size > 0 && !groupAt(spec, position).files));
}

/** Pairs each task with an earlier success that has the same definition and items. Repeated items pair up in order. */
function pairTasks(group: GroupSpec, earlier: EarlierJob, position: number): [number, number][] {
  const old = groupAt(earlier.spec, position);
  if (old.lists || JSON.stringify(definitionOf(group)) !== JSON.stringify(definitionOf(old))) return [];
  const { stages } = progressAt(earlier.progress, position);
  const byIdentity = (one: GroupSpec): Map<string, number[]> =>
    groupBy(Array(one.tasks).keys(), (index) => taskIdentity(one, itemsOf(one, index), index));
  const olds = byIdentity(old);
  return [...byIdentity(group)].flatMap(([identity, indexes]) =>
    indexes.flatMap((index, nth): [number, number][] => {
      const oldIndex = olds.get(identity)?.[nth];
      return oldIndex !== undefined && hasSucceeded(valueAt(stages, oldIndex)) ? [[index, oldIndex]] : [];
    }),
  );
}

interface Place {
  spec: JobSpec;
  position: number;
}

/** Returns a test of whether a task's parents stand for exactly the parents of an earlier task. */
function parentsTest(
  now: Place,
  then: Place,
  reused: Counterparts,
): (index: number, oldIndex: number) => boolean {
  const nameOf = ({ spec }: Place, { group, mode, keys }: Dependency): string =>
    JSON.stringify([groupAt(spec, group).name, mode, keys]);
  const olds = new Map(dependenciesAt(then.spec, then.position).map((one) => [nameOf(then, one), one]));
  const dependencies = dependenciesAt(now.spec, now.position);
  if (new Set(dependencies.map((one) => nameOf(now, one))).size !== olds.size) return () => false;

  const tests = dependencies.map((dependency) => {
    const old = olds.get(nameOf(now, dependency));
    const verdicts = new Map<string, boolean>();
    return (index: number, oldIndex: number): boolean => {
      if (!old) return false;
      const [link, oldLink] = [linkOf(now, dependency, index), linkOf(then, old, oldIndex)];
      return getOrInsert(verdicts, `${link} ${oldLink}`, () => {
        const [parents, oldParents] = [
          parentsOf(now, dependency, link),
          new Set(parentsOf(then, old, oldLink)),
        ];
        const counterparts = reused.get(dependency.group);
        return (
          parents.length === oldParents.size &&
          parents.every((parent) => oldParents.has(counterparts?.get(parent)?.index ?? -1))
        );
      });
    };
  });
  return (index, oldIndex) => tests.every((test) => test(index, oldIndex));
}

function linkOf({ spec, position }: Place, dependency: Dependency, index: number): Link {
  return dependency.mode === "all" ? 0 : linksOf(spec, position, dependency).linkOf(index);
}

function parentsOf({ spec }: Place, dependency: Dependency, link: Link): readonly number[] {
  if (dependency.mode === "all") return [...Array(groupAt(spec, dependency.group).tasks).keys()];
  return linksOf(spec, dependency.group, dependency).tasksOf(link);
}

/**
 * Marks the resumed groups that depend on a group with files. Their tasks count as reused only once their parents
 * have been, so that nothing after them starts before those files are in place.
 */
export function withResumedGroups(spec: JobSpec, kept: Counterparts): JobSpec {
  const followsFiles = new Set<number>();
  for (const position of graphOf(spec).order) {
    const { files, dependsOn } = groupAt(spec, position);
    if (files || dependsOn.some(({ group }) => followsFiles.has(group))) followsFiles.add(position);
  }
  const groups = spec.groups.map((group, position) =>
    kept.has(position) && followsFiles.has(position) ? { ...group, resumed: true } : group,
  );
  return { ...spec, groups };
}

/** Returns a job's first progress, in which the other kept tasks are reused already. */
export function resumedProgress(
  spec: JobSpec,
  kept: ReadonlyMap<number, ReadonlyMap<number, unknown>>,
): Progress {
  const before = initialProgress(spec);
  const groups = before.groups.map((group, position) => {
    const indexes = groupAt(spec, position).resumed ? [] : [...(kept.get(position)?.keys() ?? [])];
    return {
      ...group,
      stages: withValues<Stage>(
        group.stages,
        indexes.map((index) => [index, "reused"]),
      ),
    };
  });
  return kept.size > 0 ? followDependencies(spec, before, { ...before, groups }) : before;
}
