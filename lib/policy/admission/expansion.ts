import { quote } from "../../model/errors.js";
import type { Manifest } from "../../model/files.js";
import { StagingError } from "../../model/files.js";
import { byteLength } from "../../model/input-limits.js";
import type { Axis, GroupSpec, Item, JobSpec, RunTimeList } from "../../model/job.js";
import { combinationsOf, groupAt } from "../../model/job.js";
import { Problems } from "../../model/parse.js";
import { inputFaults, pathFaults } from "../files/checks.js";
import { linkFaults } from "./dependencies.js";
import { checkPathCount } from "./files.js";
import { itemSizeFaults, JobBudget, shareOfTasks, sizeGroup } from "./tasks.js";

/** Holds the content of a run-time list. Each item came from the line at the same index. */
export interface ListContent {
  items: (string | Item)[];
  lines: number[];
}

/**
 * Returns the spec in which a group has the tasks that its run-time lists give it. It makes the checks of admission
 * that had to wait for those tasks, and names the line at fault. `spec` must hold all its items.
 */
export function expandGroup(
  spec: JobSpec,
  position: number,
  contents: ListContent[],
  { sources, schemes }: { sources: Manifest; schemes: readonly string[] },
): JobSpec {
  const { lists = [], ...waiting } = groupAt(spec, position);
  const contentOf = (axis?: string): ListContent["items"] | undefined =>
    contents[lists.findIndex((list) => list.axis === axis)]?.items;
  const items =
    contentOf()?.map((item) => (typeof item === "string" ? { value: item } : item)) ?? waiting.items;
  const matrix = waiting.matrix?.map(
    ([name, values]): Axis => [name, contentOf(name)?.map(String) ?? values],
  );

  const refuse = (message: string, at?: number): never => {
    const places = lists.map((list, number) => {
      const row = at === undefined ? undefined : rowOf({ ...waiting, matrix }, list, at);
      return row === undefined ? list.file : `${list.file}:${contents[number]?.lines[row]}`;
    });
    throw new StagingError(`${places.join(" and ")}: for group ${quote(waiting.name)}, ${message}`);
  };

  const problems = new Problems();
  const group = problems.attempt(() => ({
    ...waiting,
    ...sizeInJob(spec, position, { ...waiting, items, matrix }),
  }));
  if (!group) return refuse(problems.list[0]?.message ?? "");
  const groups = spec.groups.with(position, group);
  const percent = spec.maxFailuresPercent;
  const expanded = { ...spec, groups, ...(percent && { maxFailures: shareOfTasks(percent, groups) }) };

  for (const { at, key, message } of itemSizeFaults(group))
    refuse(`${key === "chunk" ? "chunk:" : "the item"} ${message}`, at);
  for (const { message, child, at } of linkFaults(groups))
    refuse(message, child === position ? at : undefined);
  problems.attempt(() => checkPathCount(expanded));
  for (const { message } of problems.list) refuse(message);
  const [fault = inputFaults(expanded, sources, [position])[0]] = pathFaults(expanded, schemes);
  return fault ? refuse(fault.message, fault.position === position ? fault.at : undefined) : expanded;
}

/** The other groups are charged first, so that the limits hold for the job as a whole. */
function sizeInJob({ groups }: JobSpec, position: number, group: GroupSpec): ReturnType<typeof sizeGroup> {
  const budget = new JobBudget();
  for (const other of groups.toSpliced(position, 1)) {
    budget.spendTasks(other.tasks, other.itemCount);
    budget.spendBytes(byteLength(JSON.stringify(other)));
  }
  return sizeGroup(group, budget);
}

/** Returns which entry of a list the item at this position has. */
function rowOf(group: GroupSpec, { axis }: RunTimeList, at: number): number {
  const { matrix = [] } = group;
  const place = matrix.findIndex(([name]) => name === axis);
  const stride = combinationsOf({ matrix: matrix.slice(place + 1) });
  return Math.floor(at / stride) % (matrix[place]?.[1].length ?? Number.POSITIVE_INFINITY);
}
