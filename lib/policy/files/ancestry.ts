import { getOrInsert } from "../../model/collections.js";
import type { Dependency, JobSpec } from "../../model/job.js";
import { groupAt } from "../../model/job.js";
import { mayOverlap } from "../../model/paths.js";
import { dependenciesAt, graphOf, linksOf } from "../progress/links.js";
import { patternForAnyItem } from "./task-paths.js";

/** A selection is some of a group's tasks, or all of them. */
export type Selection = ReadonlySet<number> | "all";

/** Maps the position of each group that a task depends on, directly or not, to the tasks that it depends on. */
export type Ancestors = ReadonlyMap<number, Selection>;

/**
 * Finds the ancestors of one group's tasks. Tasks with the same parents get the same objects, so that whatever is
 * worked out from those can be shared.
 */
export class Ancestry {
  /** These are the groups that this one depends on, directly or not, with children before their parents. */
  readonly groups: number[];
  private readonly byLinks = new Map<string, Ancestors>();
  private readonly parentsOfAll = new Map<Dependency, Selection>();

  constructor(
    private readonly spec: JobSpec,
    private readonly position: number,
  ) {
    const reached = new Set([position]);
    for (const child of reached) for (const { group } of dependenciesAt(spec, child)) reached.add(group);
    this.groups = graphOf(spec)
      .order.filter((group) => group !== position && reached.has(group))
      .reverse();
  }

  of(index: number): Ancestors {
    const { spec, position } = this;
    const links = dependenciesAt(spec, position).map(
      (dependency) => dependency.mode !== "all" && linksOf(spec, position, dependency).linkOf(index),
    );
    return getOrInsert(this.byLinks, links.join(" "), () => this.walk(index));
  }

  private walk(index: number): Ancestors {
    const reached = new Map<number, Selection>([[this.position, new Set([index])]]);
    for (const child of [this.position, ...this.groups]) {
      const tasks = reached.get(child) ?? new Set();
      for (const dependency of dependenciesAt(this.spec, child)) {
        const known = reached.get(dependency.group);
        if (known === "all") continue;
        const parents = this.parentsOf(child, dependency, tasks);
        reached.set(
          dependency.group,
          !known || parents === "all" ? parents : new Set([...known, ...parents]),
        );
      }
    }
    reached.delete(this.position);
    return reached;
  }

  private parentsOf(child: number, dependency: Dependency, tasks: Selection): Selection {
    const { spec } = this;
    if (dependency.mode === "all") return "all";
    if (tasks === "all") {
      const every = (): Set<number> => new Set(Array(groupAt(spec, child).tasks).keys());
      return getOrInsert(this.parentsOfAll, dependency, () => this.parentsOf(child, dependency, every()));
    }
    const links = new Set([...tasks].map(linksOf(spec, child, dependency).linkOf));
    const parents = new Set([...links].flatMap(linksOf(spec, dependency.group, dependency).tasksOf));
    return parents.size === groupAt(spec, dependency.group).tasks ? "all" : parents;
  }
}

/** Returns the ancestor groups whose outputs could be among a group's inputs. */
export function producersFor(spec: JobSpec, position: number, { groups }: Ancestry): number[] {
  const consumer = groupAt(spec, position);
  const inputs = (consumer.files?.inputs ?? []).map(({ from }) => patternForAnyItem(consumer, from, "path"));
  return groups.filter((ancestor) => {
    const group = groupAt(spec, ancestor);
    return group.files?.outputs.some(({ path }) => {
      const output = patternForAnyItem(group, path, "path");
      return inputs.some((input) => mayOverlap(input, output));
    });
  });
}
