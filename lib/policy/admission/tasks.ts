import { InputError } from "../../model/errors.js";
import {
  byteLength,
  COMMAND_TOO_LONG,
  describeLimit,
  MAX_CHUNK_BYTES,
  MAX_COMMAND_BYTES,
  MAX_ENVIRONMENT_BYTES,
  MAX_ITEMS,
  MAX_SPEC_BYTES,
  MAX_TASKS,
  TOO_MANY_TASKS,
} from "../../model/input-limits.js";
import type { Axis, GroupSpec, Item } from "../../model/job.js";
import { combinationsOf, itemAt } from "../../model/job.js";
import { plural } from "../../model/units.js";
import { UNKNOWN } from "../files/task-paths.js";
import { type MergedSettings, TASK_SOURCES } from "./settings.js";

/** Tracks how much a job has used of the limits on a whole job. Each part is charged before it is built. */
export class JobBudget {
  private tasks = 0;
  private itemCount = 0;
  private bytes = 0;

  spendTasks(tasks: number, itemCount: number): void {
    this.tasks += tasks;
    this.itemCount += itemCount;
    if (this.itemCount > MAX_ITEMS)
      this.refuse(`is over the limit of ${plural(MAX_ITEMS, "item")}: split it`);
    if (this.tasks > MAX_TASKS) this.refuse(TOO_MANY_TASKS);
  }

  spendBytes(bytes: number): void {
    this.bytes += bytes;
    if (this.bytes <= MAX_SPEC_BYTES) return;
    this.refuse(
      `is over the limit of ${describeLimit(MAX_SPEC_BYTES)} once its defaults and matrices are written out`,
    );
  }

  private refuse(fault: string): never {
    throw new InputError([{ path: ["groups"], message: `the job ${fault}` }]);
  }
}

type Tasks = Pick<GroupSpec, "tasks" | "itemCount" | "chunk" | "items" | "matrix">;

const ONLY_THE_COMMAND_READS = "only the drover command reads files: submit with it, or list the";

export function tasksOf(merged: MergedSettings, budget: JobBudget): Tasks {
  const { count, itemsFrom, range, items = range, chunk = 1 } = merged.values;
  const [first, second] = TASK_SOURCES.filter((key) => merged.values[key] !== undefined);
  if (second && (second !== "matrix" || first === "count")) {
    const rule = "a group has a count, or one of items, itemsFrom and range, which a matrix may cross";
    merged.refuse([second], `cannot go with ${first}: ${rule}`);
  } else if (itemsFrom !== undefined && (typeof itemsFrom === "string" || itemsFrom.group === undefined))
    merged.refuse(["itemsFrom"], `${ONLY_THE_COMMAND_READS} items in items`);

  const listed = items?.map((item) => (typeof item === "string" ? { value: item } : item));
  return sizeGroup({ chunk, items: listed, matrix: axesOf(merged) }, budget, count);
}

function axesOf(merged: MergedSettings): Axis[] | undefined {
  const { matrix } = merged.values;
  if (!matrix) return undefined;
  if (Object.keys(matrix).length === 0) merged.refuse(["matrix"], "must not be empty");
  return Object.entries(matrix).map(([variable, axis]): Axis => {
    if (Array.isArray(axis)) return [variable, axis];
    if (!axis.range && axis.group === undefined)
      merged.refuse(["matrix", variable], `${ONLY_THE_COMMAND_READS} values`);
    return [variable, axis.range ?? [UNKNOWN]];
  });
}

/** Counts a group's tasks, and charges them to the job's budget. */
export function sizeGroup(
  { chunk, items, matrix }: Pick<GroupSpec, "chunk" | "items" | "matrix">,
  budget: JobBudget,
  count = 1,
): Tasks {
  const combinations = combinationsOf({ matrix });
  const itemCount = (items?.length ?? count) * combinations;
  const tasks = Math.ceil(itemCount / chunk);
  budget.spendTasks(tasks, itemCount);
  if (matrix && itemCount > 0) budget.spendBytes(bytesWrittenOut(matrix, itemCount));
  if (items) budget.spendBytes(byteLength(JSON.stringify(items)) * combinations);
  return { tasks, itemCount, chunk, items, ...(matrix && { matrix }) };
}

/**
 * Returns the size of the list that a matrix stands for. A matrix is stored as its axes, but checking it takes as
 * long as checking that list.
 */
function bytesWrittenOut(axes: Axis[], itemCount: number): number {
  const ofEach = axes.map(
    ([variable, values]) => `"${variable}":`.length + byteLength(JSON.stringify(values)) / values.length,
  );
  return itemCount * ofEach.reduce((sum, bytes) => sum + bytes, '{"env":{}}'.length);
}

/** Refuses a command, an environment or a chunk that would be too large for a node to start. */
export function checkLaunchSizes(group: GroupSpec, merged: MergedSettings): void {
  if (byteLength([group.command].flat().join(" ")) > MAX_COMMAND_BYTES) {
    merged.refuse(["command"], COMMAND_TOO_LONG);
  }
  if (bytesOf({ env: group.env }) > MAX_ENVIRONMENT_BYTES) {
    merged.refuse(["env"], `the environment is ${over(MAX_ENVIRONMENT_BYTES)}`);
    return;
  }
  for (const { at, key, message } of itemSizeFaults(group)) {
    const listed = merged.values.items ? ["items", Math.floor(at / combinationsOf(group))] : ["matrix"];
    merged.refuse(key === "chunk" ? [key] : listed, message);
  }
}

/** Yields each item that is too large by itself, and ends at the first chunk that is too large. */
export function* itemSizeFaults(
  group: GroupSpec,
): Generator<{ at: number; key: "items" | "chunk"; message: string }> {
  const shared = bytesOf({ env: group.env });
  let inTask = 0;
  for (let at = 0; at < (group.items || group.matrix ? group.itemCount : 0); at++) {
    const own = bytesOf(itemAt(group, at));
    inTask = own + (at % group.chunk === 0 ? 0 : inTask);
    if (shared + own > MAX_ENVIRONMENT_BYTES)
      yield { at, key: "items", message: `puts the environment ${over(MAX_ENVIRONMENT_BYTES)}` };
    else if (inTask > MAX_CHUNK_BYTES) {
      yield { at, key: "chunk", message: `one task's items are ${over(MAX_CHUNK_BYTES)}: make it smaller` };
      return;
    }
  }
}

function over(limit: number): string {
  return `over the limit of ${describeLimit(limit)}`;
}

/** Returns a share of a job's tasks, rounded up. */
export function shareOfTasks(percent: number, groups: GroupSpec[]): number {
  const tasks = groups.reduce((sum, group) => sum + group.tasks, 0);
  // In floating point 1.1% of 3,000 is a little over 33, which must not round up to 34.
  return Math.ceil(Number(((tasks * percent) / 100).toPrecision(12)));
}

function bytesOf({ value, env }: Item): number {
  let bytes = value === undefined ? 0 : "DROVER_ITEM=".length + byteLength(value);
  for (const variable in env) bytes += variable.length + 1 + byteLength(env[variable] ?? "");
  return bytes;
}
