import { getOrInsert } from "../../model/collections.js";
import { type Dependency, type GroupSpec, groupAt, type JobSpec } from "../../model/job.js";
import type { Progress, RunLengths, Stage } from "../../model/progress.js";
import { graphOf, type Link, linksOf } from "./links.js";
import { progressAt } from "./progress.js";
import { countOf, differences, indexesOf, mapValues, valueAt, withValues } from "./run-lengths.js";

/** These are the stages that a task's parents decide, from the worst to the best. */
const VERDICTS = ["upstream-failed", "blocked", "ready"] as const;
type Verdict = (typeof VERDICTS)[number];
type Groups = Pick<Progress, "groups">;

const isVerdict = (stage: Stage): boolean => VERDICTS.some((verdict) => verdict === stage);
const worse = (a: Verdict, b: Verdict): Verdict => (a === "ready" || b === "upstream-failed" ? b : a);

function verdictOf(parent: Stage, { when }: Dependency): Verdict {
  if (parent === "succeeded" || parent === "skipped") return "ready";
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
    getOrInsert(changed, nameOf(dependency), () => {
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
    if (countOf(group.stages, ...VERDICTS) > 0)
      groups[position] = { ...group, stages: reconsider(spec, position, before, { groups }, changedLinks) };
    if (hasChanged(position)) for (const child of children[position] ?? []) hasChangedParent[child] = 1;
  }
  return { ...after, groups };
}

/** `changedLinks` returns the links of a dependency whose verdicts have changed. */
function reconsider(
  spec: JobSpec,
  position: number,
  before: Groups,
  now: Groups,
  changedLinks: (dependency: Dependency) => Set<Link>,
): RunLengths<Stage> {
  const group = groupAt(spec, position);
  const { stages } = progressAt(now, position);
  const shared = sharedVerdict(group, now);
  const linked = group.dependsOn
    .filter(({ mode }) => mode !== "all")
    .map((dependency) => ({
      children: linksOf(spec, position, dependency),
      changed: changedLinks(dependency),
      is: linkVerdicts(spec, dependency, now),
    }));
  if (linked.length === 0) return mapValues(stages, (stage) => (isVerdict(stage) ? shared : stage));

  // Only the children of links whose verdict changed are looked at, so the cost grows with the changed tasks.
  const isWide =
    shared !== sharedVerdict(group, before) || linked.some(({ changed }) => changed.size > group.tasks);
  const candidates = isWide
    ? [...indexesOf(stages, ...VERDICTS)]
    : [
        ...linked.flatMap(({ children, changed }) => [...changed].flatMap(children.tasksOf)),
        ...differences(progressAt(before, position).stages, stages),
      ];
  const verdicts = candidates
    .filter((index) => isVerdict(valueAt(stages, index)))
    .map(
      (index) =>
        [index, linked.map(({ children, is }) => is(children.linkOf(index))).reduce(worse, shared)] as const,
    );
  return withValues<Stage>(stages, verdicts);
}

/** Returns the verdict of the dependencies that are the same for every task of the group. */
function sharedVerdict(group: GroupSpec, progress: Groups): Verdict {
  let verdict: Verdict = "ready";
  for (const dependency of group.dependsOn) {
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

function nameOf({ group, mode, when, keys }: Dependency): string {
  return [group, mode, when, ...keys].join();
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
  const known = getOrInsert(ofStages, nameOf(dependency), () => new Map<Link, Verdict>());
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
  return groupAt(spec, position).dependsOn.flatMap((dependency) => {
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
