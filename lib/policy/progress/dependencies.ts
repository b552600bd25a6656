import { type Dependency, type GroupSpec, groupAt, type JobSpec } from "../../model/job.js";
import type { Progress, RunLengths, Stage } from "../../model/progress.js";
import { dependencyOrder, type Link, linksOf } from "./links.js";
import { progressAt } from "./progress.js";
import { differences, indexesOf, mapValues, valueAt, withValues } from "./run-lengths.js";

/** The stages that a task's parents decide, from the worst. */
const VERDICTS = ["upstream-failed", "blocked", "ready"] as const;
type Verdict = (typeof VERDICTS)[number];
type Groups = Pick<Progress, "groups">;

const isVerdict = (stage: Stage): boolean => VERDICTS.some((verdict) => verdict === stage);
const worst = (verdicts: Verdict[]): Verdict =>
  VERDICTS.find((verdict) => verdicts.includes(verdict)) ?? "ready";

function verdictOf(parent: Stage, { when }: Dependency): Verdict {
  if (parent === "succeeded" || parent === "skipped") return "ready";
  if (parent !== "failed" && parent !== "cancelled" && parent !== "upstream-failed") return "blocked";
  return when === "ended" ? "ready" : "upstream-failed";
}

/** Carries a change of stages down the graph: it releases, fails or blocks again the tasks that have not opened. */
export function followDependencies(spec: JobSpec, before: Progress, after: Progress): Progress {
  const groups = [...after.groups];
  const changed = (position: number): boolean => groups[position]?.stages !== before.groups[position]?.stages;
  for (const position of dependencyOrder(spec)) {
    const { dependsOn } = groupAt(spec, position);
    if (!changed(position) && !dependsOn.some(({ group }) => changed(group))) continue;
    const group = progressAt({ groups }, position);
    groups[position] = { ...group, stages: reconsider(spec, position, before, { groups }) };
  }
  return { ...after, groups };
}

function reconsider(spec: JobSpec, position: number, before: Groups, now: Groups): RunLengths<Stage> {
  const group = groupAt(spec, position);
  const { stages } = progressAt(now, position);
  const shared = sharedVerdict(group, now);
  const linked = group.dependsOn
    .filter(({ mode }) => mode !== "all")
    .map((dependency) => ({
      links: linksOf(spec, group, dependency),
      moved: differences(
        progressAt(before, dependency.group).stages,
        progressAt(now, dependency.group).stages,
      ),
      was: linkVerdicts(dependency, before),
      is: linkVerdicts(dependency, now),
    }));
  if (linked.length === 0) return mapValues(stages, (stage) => (isVerdict(stage) ? shared : stage));

  // Only the children of links whose verdict changed are looked at, so the cost follows the tasks.
  const released = linked.flatMap(({ links, moved, was, is }) =>
    [...new Set(moved.map(links.ofParent))].flatMap((link) =>
      link && was(link) !== is(link) ? link.children : [],
    ),
  );
  const candidates =
    shared === sharedVerdict(group, before)
      ? [...released, ...differences(progressAt(before, position).stages, stages)]
      : [...indexesOf(stages, ...VERDICTS)];
  const verdicts = candidates
    .filter((index) => isVerdict(valueAt(stages, index)))
    .map(
      (index) =>
        [index, worst([shared, ...linked.map(({ links, is }) => is(links.ofChild(index)))])] as const,
    );
  return withValues<Stage>(stages, verdicts);
}

/** The verdict of the dependencies that are the same for every task of the group. */
function sharedVerdict(group: GroupSpec, progress: Groups): Verdict {
  return worst(
    group.dependsOn
      .filter(({ mode }) => mode === "all")
      .flatMap((dependency) =>
        progressAt(progress, dependency.group).stages.map(([stage]) => verdictOf(stage, dependency)),
      ),
  );
}

function linkVerdicts(dependency: Dependency, progress: Groups): (link: Link | undefined) => Verdict {
  const { stages } = progressAt(progress, dependency.group);
  const known = new Map<Link | undefined, Verdict>();
  return (link) => {
    const verdict =
      known.get(link) ??
      worst((link?.parents ?? []).map((index) => verdictOf(valueAt(stages, index), dependency)));
    known.set(link, verdict);
    return verdict;
  };
}

/** How many tasks of each parent group a blocked task still waits for. */
export function awaitedParents(
  spec: JobSpec,
  progress: Progress,
  position: number,
  index: number,
): { group: number; tasks: number }[] {
  const child = groupAt(spec, position);
  const awaited = child.dependsOn.map((dependency) => {
    const { stages } = progressAt(progress, dependency.group);
    const own: RunLengths<Stage> =
      dependency.mode === "all"
        ? stages
        : (linksOf(spec, child, dependency).ofChild(index)?.parents ?? []).map((at) => [
            valueAt(stages, at),
            1,
          ]);
    const unmet = own.filter(([stage]) => verdictOf(stage, dependency) === "blocked");
    return { group: dependency.group, tasks: unmet.reduce((sum, [, length]) => sum + length, 0) };
  });
  return awaited.filter(({ tasks }) => tasks > 0);
}
