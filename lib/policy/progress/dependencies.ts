import { getOrInsert } from "../../model/collections.js";
import { type Dependency, groupAt, type JobSpec } from "../../model/job.js";
import type { Progress, RunLengths, Stage } from "../../model/progress.js";
import { dependenciesAt, graphOf, type Link, linksOf, nameOfDependency } from "./links.js";
import { hasSucceeded, progressAt, releasedStage } from "./progress.js";
import { countOf, differences, indexesOf, mapValues, valueAt, withValues } from "./run-lengths.js";

/** These are the stages that a task's parents decide, from the worst to the best. */
const VERDICTS = ["upstream-failed", "blocked", "ready"] as const;
type Verdict = (typeof VERDICTS)[number];
type Groups = Pick<Progress, "groups">;

/** A task in one of these stages follows its parents. */
const UNOPENED: Stage[] = [...VERDICTS, "resolving"];

const isUnopened = (stage: Stage): boolean => UNOPENED.includes(stage);
const worse = (a: Verdict, b: Verdict): Verdict => (a === "ready" || b === "upstream-failed" ? b : a);

function verdictOf(parent: Stage, { when }: Dependency): Verdict {
  if (hasSucceeded(parent) || parent === "skipped") return "ready";
  if (parent !== "failed" && parent !== "cancelled" && parent !== "upstream-failed") return "blocked";
  return when === "ended" ? "ready" : "upstream-failed";
}

/**
 * Passes a change of stages on to the dependents. Those that have not opened become ready, upstream-failed or
 * blocked again.
 */
export function followDependencies(spec: JobSpec, before: Progress, after: Progress): Progress {
  const { order, children } = graphOf(spec);
  const groups = [...after.groups];
  const moved = new Map<number, number[]>();
  const movedIn = (position: number): number[] =>
    getOrInsert(moved, position, () =>
      differences(progressAt(before, position).stages, progressAt({ groups }, position).stages),
    );
  // Thousands of groups may have the same dependency, so its changed links are found once for them all.
  const changed = new Map<string, Set<Link>>();
  const changedLinks = (dependency: Dependency): Set<Link> =>
    getOrInsert(changed, nameOfDependency(dependency), () => {
      const [was, is] = [linkVerdicts(spec, dependency, before), linkVerdicts(spec, dependency, { groups })];
      const links = new Set(
        movedIn(dependency.group).map(linksOf(spec, dependency.group, dependency).linkOf),
      );
      return new Set([...links].filter((link) => was(link) !== is(link)));
    });
  const hasChanged = (position: number): boolean =>
    groups[position]?.stages !== before.groups[position]?.stages;

  const hasChangedParent = new Uint8Array(groups.length);
  for (const position of order) {
    if (!hasChangedParent[position] && groups[position] === before.groups[position]) continue;
    const group = progressAt({ groups }, position);
    if (countOf(group.stages, ...UNOPENED) > 0)
      groups[position] = { ...group, stages: reconsider(spec, position, before, { groups }, changedLinks) };
    if (hasChanged(position)) for (const child of children[position] ?? []) hasChangedParent[child] = 1;
  }
  return { ...after, groups };
}

/** Works out every unopened task's stage afresh, as is needed once a group has got its tasks. */
export function reconsiderAll(spec: JobSpec, progress: Progress): Progress {
  const groups = [...progress.groups];
  for (const position of graphOf(spec).order)
    groups[position] = {
      ...progressAt({ groups }, position),
      stages: reconsider(spec, position, progress, { groups }),
    };
  return { ...progress, groups };
}

/** A placeholder waits only for its lists, so that the group gets its tasks while other parents still run. */
function awaitedBy(spec: JobSpec, position: number): Dependency[] {
  const { lists } = groupAt(spec, position);
  const producers = lists && [...new Set(lists.map(({ group }) => group))];
  return (
    producers?.map((group) => ({ group, mode: "all", keys: [], when: "succeeded" })) ??
    dependenciesAt(spec, position)
  );
}

/** `changedLinks` returns the links of a dependency whose verdicts have changed. Without it, all tasks are looked at. */
function reconsider(
  spec: JobSpec,
  position: number,
  before: Groups,
  now: Groups,
  changedLinks?: (dependency: Dependency) => Set<Link>,
): RunLengths<Stage> {
  const group = groupAt(spec, position);
  const { stages } = progressAt(now, position);
  const dependencies = awaitedBy(spec, position);
  const stageAfter = (stage: Stage, verdict: Verdict): Stage =>
    verdict === "ready" && stage !== "ready" ? releasedStage(group) : verdict;
  const shared = sharedVerdict(dependencies, now);
  const linked = dependencies
    .filter(({ mode }) => mode !== "all")
    .map((dependency) => ({
      children: linksOf(spec, position, dependency),
      changed: changedLinks?.(dependency) ?? new Set<Link>(),
      is: linkVerdicts(spec, dependency, now),
    }));
  if (linked.length === 0)
    return mapValues(stages, (stage) => (isUnopened(stage) ? stageAfter(stage, shared) : stage));

  // Only the children of links whose verdict changed are looked at, so the cost grows with the changed tasks.
  const isWide =
    !changedLinks ||
    shared !== sharedVerdict(dependencies, before) ||
    linked.some(({ changed }) => changed.size > group.tasks);
  const candidates = isWide
    ? [...indexesOf(stages, ...UNOPENED)]
    : [
        ...linked.flatMap(({ children, changed }) => [...changed].flatMap(children.tasksOf)),
        ...differences(progressAt(before, position).stages, stages),
      ];
  const verdicts = candidates
    .filter((index) => isUnopened(valueAt(stages, index)))
    .map((index) => {
      const verdict = linked.map(({ children, is }) => is(children.linkOf(index))).reduce(worse, shared);
      return [index, stageAfter(valueAt(stages, index), verdict)] as const;
    });
  return withValues<Stage>(stages, verdicts);
}

/** Returns the verdict of the dependencies that are the same for every task of the group. */
function sharedVerdict(dependencies: Dependency[], progress: Groups): Verdict {
  let verdict: Verdict = "ready";
  for (const dependency of dependencies) {
    if (dependency.mode !== "all") continue;
    for (const stage of distinctStages(progressAt(progress, dependency.group).stages))
      verdict = worse(verdict, verdictOf(stage, dependency));
  }
  return verdict;
}

const distinct = new WeakMap<RunLengths<Stage>, Set<Stage>>();

function distinctStages(stages: RunLengths<Stage>): Set<Stage> {
  return getOrInsert(distinct, stages, () => new Set(stages.map(([stage]) => stage)));
}

const linkVerdictCache = new WeakMap<RunLengths<Stage>, Map<string, Map<Link, Verdict>>>();

/**
 * Thousands of groups may match the same parents, so each link's verdict is cached until the parents' stages
 * change.
 */
function linkVerdicts(spec: JobSpec, dependency: Dependency, progress: Groups): (link: Link) => Verdict {
  const { group } = dependency;
  const { stages } = progressAt(progress, group);
  const ofStages = getOrInsert(linkVerdictCache, stages, () => new Map());
  const known = getOrInsert(ofStages, nameOfDependency(dependency), () => new Map<Link, Verdict>());
  return (link) =>
    getOrInsert(known, link, () =>
      linksOf(spec, group, dependency)
        .tasksOf(link)
        .map((index) => verdictOf(valueAt(stages, index), dependency))
        .reduce(worse, "ready"),
    );
}

/** This stands for `tasks` tasks of one group, of which `index` is the first. */
export interface Parents {
  group: number;
  index: number;
  tasks: number;
}

/** Returns the parents for which a blocked task still waits, or those that made a task upstream-failed. */
export function unmetParents(spec: JobSpec, progress: Progress, position: number, index: number): Parents[] {
  const own = valueAt(progressAt(progress, position).stages, index);
  if (own !== "blocked" && own !== "upstream-failed") return [];
  return awaitedBy(spec, position).flatMap((dependency) => {
    const { group, mode } = dependency;
    const { stages } = progressAt(progress, group);
    const isUnmet = (stage: Stage): boolean => verdictOf(stage, dependency) === own;
    if (mode === "all") {
      const unmet = [...new Set(stages.map(([stage]) => stage))].filter(isUnmet);
      const [first] = indexesOf(stages, ...unmet);
      return first === undefined ? [] : [{ group, index: first, tasks: countOf(stages, ...unmet) }];
    }
    const unmet = linksOf(spec, group, dependency)
      .tasksOf(linksOf(spec, position, dependency).linkOf(index))
      .filter((at) => isUnmet(valueAt(stages, at)));
    return unmet[0] === undefined ? [] : [{ group, index: unmet[0], tasks: unmet.length }];
  });
}
