import { LRUCache } from "lru-cache";
import { getOrInsert } from "../../model/collections.js";
import type { Dependency, GroupSpec, JobSpec, MatchColumns } from "../../model/job.js";
import { groupAt, itemAt, matchValues } from "../../model/job.js";

/**
 * An `each` or a `match` dependency links tasks of two groups, and each child waits for all the parents of its link.
 * A link is named by the index that its tasks share, or by their values of the keys.
 */
export type Link = number | string;

/** Maps between one group's tasks and the links of one dependency. */
export interface Links {
  linkOf(index: number): Link;
  tasksOf(link: Link): readonly number[];
}

const BY_INDEX: Links = { linkOf: (index) => index, tasksOf: (link) => [Number(link)] };

/**
 * A job's indexes hold this many tasks at most, at four bytes each. Admission goes through the same tasks far more
 * slowly, so it has no time to admit a job that needs more.
 */
const MAX_INDEXED_TASKS = 20_000_000;

const indexes = new WeakMap<JobSpec, LRUCache<string, Links>>();
const columns = new WeakMap<JobSpec, MatchColumns>();

/** All the dependencies that match a group on the same keys share one index of it. */
export function linksOf(spec: JobSpec, position: number, { mode, keys }: Dependency): Links {
  if (mode === "each") return BY_INDEX;
  const known = getOrInsert(indexes, spec, () => new LRUCache({ maxSize: MAX_INDEXED_TASKS }));
  const name = [position, ...keys].join();
  let links = known.get(name);
  if (!links) {
    links = indexByValues(spec, position, keys);
    known.set(name, links, { size: groupAt(spec, position).tasks });
  }
  return links;
}

/** The index is the group's tasks in the order of their values, so the tasks of one link stand together. */
function indexByValues(spec: JobSpec, position: number, keys: string[]): Links {
  const own = matchColumnsOf(spec)[position];
  const compared = keys.map((key) => own?.[key] ?? []);
  const numberAt = (key: number, index: number): number => compared[key]?.[index] ?? compared[key]?.[0] ?? 0;
  const compare = (index: number, other: (key: number) => number): number => {
    let difference = 0;
    for (let key = 0; key < keys.length && difference === 0; key++)
      difference = numberAt(key, index) - other(key);
    return difference;
  };
  const sorted = Uint32Array.from({ length: groupAt(spec, position).tasks }, (_, index) => index).sort(
    (a, b) => compare(a, (key) => numberAt(key, b)) || a - b,
  );
  return {
    linkOf: (index) => keys.map((_, key) => numberAt(key, index)).join(),
    tasksOf(link: Link): number[] {
      const values = String(link).split(",").map(Number);
      const compareAt = (at: number): number => compare(sorted[at] ?? 0, (key) => values[key] ?? 0);
      let [low, high] = [0, sorted.length];
      while (low < high) {
        const middle = (low + high) >> 1;
        if (compareAt(middle) < 0) low = middle + 1;
        else high = middle;
      }
      while (high < sorted.length && compareAt(high) === 0) high++;
      return [...sorted.subarray(low, high)];
    },
  };
}

export function matchColumnsOf(spec: JobSpec): MatchColumns {
  return spec.matchColumns ?? getOrInsert(columns, spec, () => numberValues(spec));
}

function numberValues(spec: JobSpec): MatchColumns {
  const variables = new Map<number, Set<string>>();
  for (const [child, { dependsOn }] of spec.groups.entries()) {
    for (const { group: parent, keys } of dependsOn) {
      for (const key of keys) {
        for (const position of [parent, child]) getOrInsert(variables, position, () => new Set()).add(key);
      }
    }
  }
  const numbers = new Map<string | undefined, number>();
  const columnOf = (position: number, key: string): number[] => {
    const group = groupAt(spec, position);
    const column = Array.from({ length: group.items || group.matrix ? group.tasks : 1 }, (_, index) => {
      const [value] = matchValues(group, itemAt(group, index * group.chunk), [key]);
      return getOrInsert(numbers, value, () => numbers.size);
    });
    return column.every((number) => number === column[0]) ? column.slice(0, 1) : column;
  };
  return Object.fromEntries(
    [...variables].map(([position, keys]) => [
      position,
      Object.fromEntries([...keys].map((key) => [key, columnOf(position, key)])),
    ]),
  );
}

const dependencies = new WeakMap<JobSpec, Map<number, Dependency[]>>();

/**
 * Returns a group's dependencies as they act. Tasks can be linked only if both groups have theirs, so any other
 * dependency is on the whole group. A group with no tasks passes on the dependencies that it has itself.
 */
export function dependenciesAt(spec: JobSpec, position: number): Dependency[] {
  const known = getOrInsert(dependencies, spec, () => new Map<number, Dependency[]>());
  const hasTasks = ({ tasks, lists }: GroupSpec): boolean => tasks > 0 && !lists;
  return getOrInsert(known, position, () => {
    const child = groupAt(spec, position);
    if (hasTasks(child) && child.dependsOn.every(({ group }) => hasTasks(groupAt(spec, group))))
      return child.dependsOn;
    const all = child.dependsOn.flatMap((dependency): Dependency[] => {
      const parent = groupAt(spec, dependency.group);
      if (hasTasks(child) && hasTasks(parent)) return [dependency];
      const inherited = parent.tasks === 0 ? dependenciesAt(spec, dependency.group) : [];
      return [
        { ...dependency, mode: "all", keys: [] },
        ...inherited.map((one) => (dependency.when === "ended" ? { ...one, when: dependency.when } : one)),
      ];
    });
    return [...new Map(all.map((one) => [nameOfDependency(one), one])).values()];
  });
}

export function nameOfDependency({ group, mode, when, keys }: Dependency): string {
  return [group, mode, when, ...keys].join();
}

export interface GroupGraph {
  /** Lists the groups' positions, with parents before their children. */
  order: number[];
  /** For each group, this lists the positions of the groups that depend on it. */
  children: number[][];
}

const graphs = new WeakMap<JobSpec, GroupGraph>();

export function graphOf(spec: JobSpec): GroupGraph {
  return getOrInsert(graphs, spec, () => {
    const unmet = spec.groups.map((_, position) => dependenciesAt(spec, position).length);
    const children = spec.groups.map((): number[] => []);
    for (const position of spec.groups.keys()) {
      for (const { group } of dependenciesAt(spec, position)) children[group]?.push(position);
    }
    const order = [...unmet.keys()].filter((position) => unmet[position] === 0);
    for (const position of order) {
      for (const child of children[position] ?? []) {
        unmet[child] = (unmet[child] ?? 0) - 1;
        if (unmet[child] === 0) order.push(child);
      }
    }
    return { order, children };
  });
}
