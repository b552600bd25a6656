import type { Dependency, GroupSpec, JobSpec } from "../../../lib/model/job.js";
import type { Progress, RunLengths, Stage } from "../../../lib/model/progress.js";

export function expand<Value>(runs: RunLengths<Value>): Value[] {
  return runs.flatMap(([value, length]) => Array<Value>(length).fill(value));
}

export function stagesOf({ groups }: Progress): Stage[][] {
  return groups.map(({ stages }) => expand(stages));
}

function variable({ items, matrix = [], chunk, env }: GroupSpec, index: number, key: string) {
  let rest = index * chunk;
  for (const [name, values] of matrix.toReversed()) {
    if (name === key) return values[rest % values.length];
    rest = Math.floor(rest / values.length);
  }
  return items?.[index * chunk]?.env?.[key] ?? env[key];
}

/** Works out what a task's parents allow in the slow and plain way, with none of the scheduler's code. */
export function allowedByParents(spec: JobSpec, stages: Stage[][], position: number, index: number): Stage {
  const child = spec.groups[position]!;
  // A placeholder waits only for its lists, and a group with no tasks stands for its own parents.
  const through = (dependency: Dependency): Dependency[] => {
    const { tasks, lists, dependsOn } = spec.groups[dependency.group]!;
    const when = (own: Dependency) => (dependency.when === "ended" ? "ended" : own.when);
    if (tasks === 0) return dependsOn.flatMap((own) => through({ ...own, mode: "all", when: when(own) }));
    return [lists ? { ...dependency, mode: "all" } : dependency];
  };
  const awaited = child.dependsOn.filter(
    ({ group }) => child.lists?.some((list) => list.group === group) ?? true,
  );
  const verdicts = awaited.flatMap(through).flatMap(({ group, mode, keys, when }) =>
    stages[group]!.flatMap((stage, at) => {
      const matches = keys.every(
        (key) => variable(spec.groups[group]!, at, key) === variable(child, index, key),
      );
      if ((mode === "each" && at !== index) || (mode === "match" && !matches)) return [];
      if (stage === "succeeded" || stage === "reused" || stage === "skipped") return [];
      if (!["failed", "cancelled", "upstream-failed"].includes(stage)) return ["blocked"];
      return when === "ended" ? [] : ["upstream-failed"];
    }),
  );
  if (verdicts.includes("upstream-failed")) return "upstream-failed";
  return verdicts.length > 0 ? "blocked" : "ready";
}
