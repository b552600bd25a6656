import { isMissing, type Row, readTable, type Table } from "../formats/table.js";
import { InputError, quote } from "../model/errors.js";
import type { RecordedTask } from "./stragglers-replay.js";

/** This is longer than any task runs, and short enough that sums of milliseconds stay exact. */
const MAX_SECONDS = 1e9;
const TOTALS = /^(?:(?:grand )?totals?|sum):?$/i;

/** Reads a table that has a row of durations for each task, and returns the tasks of each group. */
export async function readDurations(file: string): Promise<RecordedTask[][]> {
  const table = await readTable(file, {
    columns: ["group", "runtime_s", "copy_runtime_s"],
    advice: () => "the columns are group, runtime_s, copy_runtime_s and, if it is known, size",
  });
  if (table.rows.length === 0) throw new InputError([{ file, message: "has no rows below its header" }]);

  const groups = new Map<string, RecordedTask[]>();
  for (const row of table.rows) {
    const name = table.text(row, "group");
    if (name === "") throw table.refuse(row, "group", "is empty: give the name of the task's group");
    if (TOTALS.test(name) && row === table.rows.at(-1) && !groups.has(name)) {
      throw table.refuse(row, "group", `${quote(name)} looks like a row of totals: remove it`);
    }
    const tasks = groups.get(name) ?? [];
    tasks.push({
      runtimeMs: milliseconds(table, row, "runtime_s"),
      copyRuntimeMs: milliseconds(table, row, "copy_runtime_s"),
      work: size(table, row),
    });
    groups.set(name, tasks);
  }
  return [...groups.values()];
}

function milliseconds(table: Table, row: Row, column: string): number {
  const seconds = table.number(row, column);
  if (seconds !== undefined && seconds >= 0 && seconds <= MAX_SECONDS) return Math.round(seconds * 1000);
  const found = seconds === undefined ? "empty" : quote(table.text(row, column));
  throw table.refuse(
    row,
    column,
    `is ${found}: give seconds, from 0 to ${MAX_SECONDS.toLocaleString("en-US")}`,
  );
}

function size(table: Table, row: Row): number | undefined {
  const work = isMissing(table.text(row, "size")) ? undefined : table.number(row, "size");
  if (work === undefined || work > 0) return work;
  throw table.refuse(
    row,
    "size",
    `is ${quote(table.text(row, "size"))}: give a number above 0, or leave it empty`,
  );
}
