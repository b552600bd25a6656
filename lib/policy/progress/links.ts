import {
  type Dependency,
  type GroupSpec,
  groupAt,
  itemsOf,
  type JobSpec,
  matchValues,
} from "../../model/job.js";

/** Tasks of two groups that belong together: each child waits for all the parents. */
export interface Link {
  parents: number[];
  children: number[];
}

export interface Links {
  ofParent(index: number): Link | undefined;
  ofChild(index: number): Link | undefined;
}

const oneToOne = (index: number): Link => ({ parents: [index], children: [index] });
const matched = new WeakMap<Dependency, Links>();

/** The links of an `each` or a `match` dependency. */
export function linksOf(spec: JobSpec, child: GroupSpec, dependency: Dependency): Links {
  if (dependency.mode === "each") return { ofParent: oneToOne, ofChild: oneToOne };
  const links = matched.get(dependency) ?? match(groupAt(spec, dependency.group), child, dependency.keys);
  matched.set(dependency, links);
  return links;
}

function match(parent: GroupSpec, child: GroupSpec, keys: string[]): Links {
  const byValues = new Map<string, Link>();
  const join = (group: GroupSpec, side: keyof Link): Link[] =>
    Array.from({ length: group.tasks }, (_, index) => {
      const values = JSON.stringify(matchValues(group, itemsOf(group, index)[0], keys));
      const link = byValues.get(values) ?? { parents: [], children: [] };
      byValues.set(values, link);
      link[side].push(index);
      return link;
    });
  const [parents, children] = [join(parent, "parents"), join(child, "children")];
  return { ofParent: (index) => parents[index], ofChild: (index) => children[index] };
}

const orders = new WeakMap<JobSpec, number[]>();

/** The groups' positions, parents first. */
export function dependencyOrder(spec: JobSpec): number[] {
  const known = orders.get(spec);
  if (known) return known;
  const unmet = spec.groups.map(({ dependsOn }) => dependsOn.length);
  const children = spec.groups.map((): number[] => []);
  for (const [position, { dependsOn }] of spec.groups.entries()) {
    for (const { group } of dependsOn) children[group]?.push(position);
  }
  const order = [...unmet.keys()].filter((position) => unmet[position] === 0);
  for (const position of order) {
    for (const child of children[position] ?? []) {
      unmet[child] = (unmet[child] ?? 0) - 1;
      if (unmet[child] === 0) order.push(child);
    }
  }
  orders.set(spec, order);
  return order;
}
