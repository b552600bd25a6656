import { quote } from "../../model/errors.js";
import type { Dependency, GroupSpec, RunTimeList } from "../../model/job.js";
import { itemAt, matchValues } from "../../model/job.js";
import { suggest, unknownName } from "../../model/parse.js";
import { normalizePath } from "../../model/paths.js";
import { plural } from "../../model/units.js";
import type { MergedSettings } from "./settings.js";

export interface Draft {
  group: GroupSpec;
  merged: MergedSettings;
}

/** `positions` gives each group's place in the job by its name. */
export function dependenciesOf(
  merged: MergedSettings,
  own: number,
  positions: Map<string, number>,
): Dependency[] {
  const distinct = new Map<string, Dependency>();
  for (const [at, given] of (merged.values.dependsOn ?? []).entries()) {
    const entry: Exclude<typeof given, string> = typeof given === "string" ? { group: given } : given;
    const { group: parent, mode = "all", keys = [], when = "succeeded" } = entry;
    const refuse = (message: string, ...key: string[]): void =>
      merged.refuse(["dependsOn", at, ...key], message);
    const group = positions.get(parent);

    if (mode === "match" && keys.length === 0)
      refuse("is required for match: the variables that must agree", "keys");
    if (mode !== "match" && keys.length > 0)
      refuse(`only mode match takes keys, and the mode is ${mode}`, "keys");
    if (group === undefined)
      refuse(`there is no group ${quote(parent)}; ${suggest(parent, [...positions.keys()])}`);
    // `defaults` may make every group wait for one of them. That group does not then wait for itself.
    else if (group !== own || !merged.isInherited("dependsOn")) {
      distinct.set([group, mode, when, ...keys].join(), { group, mode, keys, when });
    }
  }
  return [...distinct.values()];
}

/** Returns the run-time lists that a group's items and axes come from. */
export function listsOf(merged: MergedSettings, positions: Map<string, number>): RunTimeList[] {
  const { itemsFrom, matrix = {} } = merged.values;
  const sources = [[undefined, itemsFrom] as const, ...Object.entries(matrix)];
  return sources.flatMap(([axis, source]): RunTimeList[] => {
    if (typeof source !== "object" || Array.isArray(source) || source.group === undefined) return [];
    const group = positions.get(source.group);
    const groupBy = "groupBy" in source ? source.groupBy : undefined;
    if (group !== undefined) return [{ group, file: normalizePath(source.file ?? ""), axis, groupBy }];
    const keys = axis === undefined ? ["itemsFrom"] : ["matrix", axis];
    merged.refuse([...keys, "group"], unknownName("group", source.group, [...positions.keys()]));
    return [];
  });
}

/** A group with run-time lists depends on the groups that write them, and has a placeholder for its tasks. */
export function withLists(group: GroupSpec, lists: RunTimeList[]): GroupSpec {
  if (lists.length === 0) return group;
  const implied = [...new Set(lists.map((list) => list.group))]
    .filter((producer) => !group.dependsOn.some((one) => one.group === producer && one.mode === "all"))
    .map((producer): Dependency => ({ group: producer, mode: "all", keys: [], when: "succeeded" }));
  return { ...group, lists, tasks: 1, itemCount: 1, dependsOn: [...group.dependsOn, ...implied] };
}

export function checkDependencies(drafts: Draft[]): void {
  const sound = drafts.map(({ group, merged }) => (merged.faulty ? undefined : group));
  for (const { child, parent, message } of linkFaults(sound)) {
    const [one, other] = [drafts[child], drafts[parent]];
    if (one && other) refuseDependency(one, other, message);
  }
  checkCycles(drafts);
}

/** `at` is the position of the child's item that has the fault, if one item has it. */
interface LinkFault {
  message: string;
  at?: number;
}

/** Yields the faults of the `each` and `match` dependencies between groups that have their tasks. */
export function* linkFaults(
  groups: (GroupSpec | undefined)[],
): Generator<LinkFault & { child: number; parent: number }> {
  const keySets = new KeySets();
  for (const [position, child] of groups.entries()) {
    for (const { group, mode, keys } of child?.dependsOn ?? []) {
      const parent = groups[group];
      if (!child || !parent || child.lists || parent.lists || mode === "all") continue;
      const fault = mode === "each" ? eachFault(child, parent) : keySets.fault(child, parent, keys);
      if (fault) yield { ...fault, child: position, parent: group };
    }
  }
}

function refuseDependency({ merged }: Draft, parent: Draft, message: string): void {
  const at = merged.values.dependsOn?.findIndex(
    (given) => (typeof given === "string" ? given : given.group) === parent.group.name,
  );
  merged.refuse(["dependsOn", at ?? 0], message);
}

function eachFault(child: GroupSpec, parent: GroupSpec): LinkFault | undefined {
  if (child.tasks === parent.tasks) return undefined;
  const sizes = [child, parent].map(({ name, tasks }) => `${quote(name)} has ${plural(tasks, "task")}`);
  return { message: `mode each needs groups of the same size, and ${sizes.join(" while ")}` };
}

/** Maps each distinct combination of values to the first task that has it. A string says why a task has no values. */
type KeySet = Map<string, number> | string;

/** Remembers each group's values, so that the check grows with the tasks and not with their product. */
class KeySets {
  private readonly known = new Map<string, KeySet>();

  fault(child: GroupSpec, parent: GroupSpec, keys: string[]): LinkFault | undefined {
    const wanted = this.of(child, keys);
    const offered = this.of(parent, keys);
    if (typeof wanted === "string") return { message: wanted };
    if (typeof offered === "string") return { message: offered };
    for (const [values, index] of wanted) {
      if (offered.has(values) || parent.tasks === 0) continue;
      const shown = values.split("\0").map((value, at) => `${keys[at]}=${quote(value)}`);
      const message = `task ${index} of ${quote(child.name)} has ${shown.join(" and ")}, and no task of ${quote(parent.name)} does`;
      return { message, at: index * child.chunk };
    }
    return undefined;
  }

  private of(group: GroupSpec, keys: string[]): KeySet {
    const id = [group.name, ...keys].join("\0");
    const set = this.known.get(id) ?? keySetOf(group, keys);
    this.known.set(id, set);
    return set;
  }
}

/** A task is matched by its first item, so the rest of its chunk must agree, or they would run out of order. */
function keySetOf(group: GroupSpec, keys: string[]): KeySet {
  const set = new Map<string, number>();
  let ofTask = "";
  for (let at = 0; at < (group.items || group.matrix ? group.itemCount : 1); at++) {
    const index = Math.floor(at / group.chunk);
    const values = matchValues(group, itemAt(group, at), keys);
    const lacking = keys[values.indexOf(undefined)];
    if (lacking !== undefined)
      return `task ${index} of ${quote(group.name)} has no ${lacking} in its env to match on`;
    const joined = values.join("\0");
    if (at % group.chunk === 0) ofTask = joined;
    if (joined !== ofTask) {
      return `the items of task ${index} of ${quote(group.name)} differ in ${keys.join(" or ")}: order them by it, or lower chunk`;
    }
    if (!set.has(joined)) set.set(joined, index);
  }
  return set;
}

/** The search is depth first. It keeps its own stack, because a chain may be thousands of groups long. */
function checkCycles(drafts: Draft[]): void {
  const states = new Map<Draft, "open" | "done">();
  for (const root of drafts) {
    const trail = states.has(root) ? [] : [{ draft: root, next: 0 }];
    for (let top = trail.at(-1); top; top = trail.at(-1)) {
      const parent = drafts[top.draft.group.dependsOn[top.next++]?.group ?? -1];
      states.set(top.draft, parent ? "open" : "done");
      if (!parent) trail.pop();
      else if (!states.has(parent)) trail.push({ draft: parent, next: 0 });
      else if (states.get(parent) === "open") {
        const loop = trail.slice(trail.findIndex(({ draft }) => draft === parent)).map(({ draft }) => draft);
        const names = [top.draft, ...loop].map(({ group }) => group.name);
        const shown = names.length > 12 ? [...names.slice(0, 6), "…", ...names.slice(-5)] : names;
        refuseDependency(top.draft, parent, `the dependencies form a cycle: ${shown.join(" -> ")}`);
      }
    }
  }
}
