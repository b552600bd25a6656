import { InputError, quote } from "../../model/errors.js";
import type { GroupSpec, Item, JobSpec } from "../../model/job.js";
import { unknownName } from "../../model/parse.js";
import { itemSelector } from "../../model/ranges.js";
import type { ReuseOptions } from "../../model/reuse.js";
import { knownItems } from "../files/task-paths.js";

/** Marks the groups and items that `--rerun` and `--no-cache` name. The spec must hold all its items. */
export function withReruns(spec: JobSpec, { rerun = [], noCache }: ReuseOptions): JobSpec {
  if (noCache) return { ...spec, groups: spec.groups.map((group) => ({ ...group, rerun: "all" })) };
  const groups = [...spec.groups];
  const names = groups.map(({ name }) => name);
  for (const target of rerun) {
    // A group's name may hold an equals sign too.
    const position = names.includes(target)
      ? names.indexOf(target)
      : names.findIndex((name) => target.startsWith(`${name}=`));
    const group = groups[position];
    if (!group) throw new InputError(`--rerun: ${unknownName("group", target.replace(/=.*/s, ""), names)}`);
    const list = target === group.name ? undefined : target.slice(group.name.length + 1);
    if (
      list !== undefined &&
      !group.lists &&
      ![...knownItems(group)].map(([item]) => item).some(selectorOf([list]))
    )
      throw new InputError(`--rerun: group ${quote(group.name)} has no item ${quote(list)}`);
    const isWhole = list === undefined || group.rerun === "all";
    groups[position] = { ...group, rerun: isWhole ? "all" : [...(group.rerun ?? []), list] };
  }
  return rerun.length > 0 ? { ...spec, groups } : spec;
}

/** An item that has no value of its own, as in a matrix, is selected by the value of any of its variables. */
function selectorOf(lists: string[]): (item: Item) => boolean {
  const selectors = lists.map(itemSelector);
  return ({ value, env = {} }) =>
    (value === undefined ? Object.values(env) : [value]).some((text) =>
      selectors.some((selects) => selects(text)),
    );
}

/** Returns a test of whether the task with the given items must run again. */
export function rerunTest({ rerun = [] }: GroupSpec): (items: Item[]) => boolean {
  if (rerun === "all") return () => true;
  const selects = selectorOf(rerun);
  return (items) => items.some(selects);
}

export const RERUN_ASKED = "a rerun was asked for";
