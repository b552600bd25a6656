import { InputError, NotFoundError, quote } from "../../model/errors.js";
import { groupAt, type Item, type JobSpec, ON_END, ON_END_NAME } from "../../model/job.js";
import { itemSelector } from "../../model/ranges.js";
import type { Job } from "../../model/stored-job.js";
import { plural } from "../../model/units.js";
import { oneLine } from "../../model/visible.js";
import type { Scope } from "../../policy/progress/control.js";
import type { Services } from "../core/services.js";

const NAMES_SHOWN = 10;

/** Finds the part of a job that a request names. A group's exact name wins over any other reading of the text. */
export async function scopeIn(
  services: Services,
  job: Job,
  spec: JobSpec,
  { group: name, index }: { group?: string; index?: number },
): Promise<Scope> {
  if (name === undefined) {
    if (index !== undefined) throw new InputError("an index needs a group");
    return {};
  }
  const positions = new Map(spec.groups.map((group, position) => [group.name, position]));
  if (spec.onEnd) positions.set(ON_END_NAME, ON_END);
  const named = positions.get(name);
  if (named !== undefined) return index === undefined ? { group: named } : byIndex(spec, named, index, index);

  // A client sends a target that ends in a colon and digits as a group and an index, so they are joined again.
  const target = index === undefined ? name : `${name}:${index}`;
  if (positions.has(target)) return { group: positions.get(target) };
  const [, before = "", first, last = first] = /^(.+):(\d+)(?:-(\d+))?$/s.exec(target) ?? [];
  const indexed = positions.get(before);
  if (indexed !== undefined) return byIndex(spec, indexed, Number(first), Number(last));
  // Both a group's name and an item may hold an equals sign, so the longest name that fits is taken.
  const [longest] = [...positions]
    .filter(([group]) => target.startsWith(`${group}=`))
    .sort(([a], [b]) => b.length - a.length);
  if (longest) return byItem(services, job, spec, longest[1], target.slice(longest[0].length + 1));

  const names = [...positions.keys()].slice(0, NAMES_SHOWN).map(oneLine);
  const more = positions.size > NAMES_SHOWN ? ", and more" : "";
  throw new NotFoundError(`job ${job.id} has no group ${oneLine(name)}: it has ${names.join(", ")}${more}`);
}

function byIndex(spec: JobSpec, group: number, first: number, last: number): Scope {
  const { name, tasks } = groupAt(spec, group);
  if (last < first) throw new InputError(`the range ${first}-${last} runs backwards: write ${last}-${first}`);
  if (last >= tasks)
    throw new NotFoundError(
      `group ${name} has no task ${last}: it has ${plural(tasks, "task")}, counted from 0`,
    );
  return { group, indexes: new Set(Array.from({ length: last - first + 1 }, (_, at) => first + at)) };
}

/** Chooses the tasks that run any of the listed items. A combination of a matrix is chosen by any of its values. */
async function byItem(
  { store }: Services,
  { id }: Job,
  spec: JobSpec,
  group: number,
  list: string,
): Promise<Scope> {
  const { name, tasks } = groupAt(spec, group);
  const isListed = itemSelector(list);
  const isChosen = ({ value, env = {} }: Item): boolean =>
    value === undefined ? Object.values(env).some(isListed) : isListed(value);
  const indexes = new Set<number>();
  for (let index = 0; index < tasks; index++)
    if ((await store.jobs.items({ job: id, group, index })).some(isChosen)) indexes.add(index);
  if (indexes.size === 0) throw new NotFoundError(`group ${oneLine(name)} has no item ${quote(list)}`);
  return { group, indexes };
}

export function groupsIn(spec: JobSpec, { group }: Scope): number[] {
  return group === undefined ? [...spec.groups.keys()] : [group];
}

export function isInScope({ indexes }: Scope, index: number): boolean {
  return indexes?.has(index) ?? true;
}
