import { getOrInsert, groupBy } from "../model/collections.js";
import { InputError, type Problem, quote } from "../model/errors.js";
import {
  describeLimit,
  MAX_ITEM_BYTES,
  MAX_ITEM_ROWS,
  MAX_ITEMS,
  MAX_PROBLEMS,
} from "../model/input-limits.js";
import type { Item } from "../model/job.js";
import { workOf } from "../model/job.js";
import { Problems, unknownName } from "../model/parse.js";
import { parseNumber, plural } from "../model/units.js";
import { variableFor, variablesOf } from "./columns.js";
import { dataSection } from "./sections.js";
import { isMissing, parseTable, type Row, type Table } from "./table.js";
import { columnKey } from "./table-header.js";
import { readText } from "./text.js";

export interface ItemList {
  items: (string | Item)[];
  /** Each item came from the line at the same index here. */
  lines: number[];
  warnings: Problem[];
}

/**
 * Reads a `.csv` or `.tsv` file as a table. Any other file has one item a line, unless its first line is a header that
 * names one of the `mentioned` variables, which are those that the job uses.
 */
export async function readItems(
  file: string,
  mentioned: readonly string[] = [],
  columns?: readonly string[],
): Promise<ItemList> {
  if (/\.(xlsx?|ods|numbers)$/i.test(file))
    throw new InputError([{ file, message: "is a spreadsheet: save its sheet as CSV" }]);
  if (/\.(gz|bz2|xz|zst|zip)$/i.test(file))
    throw new InputError([{ file, message: "is compressed: unpack it first" }]);
  return nonEmpty(file, parseItems(file, await readText(file, MAX_ITEM_BYTES), mentioned, columns));
}

/** Reads the values of a matrix's axis, which has one on each line. */
export async function readAxis(file: string): Promise<ItemList> {
  return nonEmpty(file, itemsOfLines(await readText(file, MAX_ITEM_BYTES)));
}

function nonEmpty(file: string, list: ItemList): ItemList {
  if (list.items.length === 0) throw new InputError([{ file, message: "has no items" }]);
  return list;
}

/** If `columns` are given, the rows that agree on them become one item. */
export function parseItems(
  file: string,
  text: string,
  mentioned: readonly string[],
  columns: readonly string[] = [],
): ItemList {
  const used = [...mentioned, ...columns.map(variableFor)];
  const isTable = columns.length > 0 || /\.(csv|tsv)$/i.test(file) || startsWithHeader(text, used);
  const list = isTable && /\S/.test(text) ? itemsOfTable(file, text, [...new Set(used)]) : itemsOfLines(text);
  if (list.items.length > MAX_ITEMS) {
    throw new InputError([{ file, message: `is over the limit of ${plural(MAX_ITEMS, "item")}` }]);
  }
  return columns.length > 0 ? groupRows(file, list, columns.map(variableFor)) : list;
}

/** Each item keeps the variables on which all its rows agree, and its size is the sum of theirs. */
function groupRows(file: string, { items, lines, warnings }: ItemList, variables: string[]): ItemList {
  const rows = items.map((item, at) => {
    const { env = {}, size }: Item = typeof item === "string" ? {} : item;
    const line = lines[at] ?? 0;
    const values = variables.map((variable) => {
      if (!Object.hasOwn(env, variable)) {
        const message = `groupBy: ${unknownName("column", variable, Object.keys(env))}`;
        throw new InputError([{ file, message }]);
      }
      if (env[variable]) return env[variable];
      throw new InputError([{ file, line, message: `has no ${variable} to be grouped by` }]);
    });
    return { env, size, line, values };
  });
  const grouped: ItemList = { items: [], lines: [], warnings };
  const spellings = new Map<string, string>();
  for (const same of groupBy(rows, ({ values }) => values.join("\0")).values()) {
    const { env = {}, line = 0, values = [] } = same[0] ?? {};
    const shared = Object.entries(env).filter(([name, value]) =>
      same.every((row) => row.env[name] === value),
    );
    const size = workOf(same);
    const value = values.join("_");
    const similar = getOrInsert(spellings, value.normalize("NFKC").toLowerCase(), () => value);
    if (similar !== value && warnings.length < MAX_PROBLEMS)
      warnings.push({
        file,
        line,
        message: `${quote(value)} is spelled almost like ${quote(similar)}, and gets its own task`,
      });
    grouped.items.push({ value, ...(size && { size }), env: Object.fromEntries(shared) });
    grouped.lines.push(line);
  }
  return grouped;
}

/** NCBI and ENA give their run tables names that end in `.txt`. A job that splits `DROVER_ITEM` itself wants lines. */
function startsWithHeader(text: string, mentioned: readonly string[]): boolean {
  const cells = /^.*/.exec(text)?.[0].split(/[\t,;]/, 1000) ?? [];
  const names = cells.map((cell, at) => variableFor(cell.replaceAll('"', "").trim(), at));
  return (
    cells.length > 1 && !mentioned.includes("DROVER_ITEM") && names.some((name) => mentioned.includes(name))
  );
}

export function itemsOfLines(text: string): ItemList {
  const list: ItemList = { items: [], lines: [], warnings: [] };
  let line = 0;
  for (const [typed] of text.matchAll(/[^\n]*\n?/g)) {
    line += 1;
    const item = typed.trim();
    if (item === "" || item.startsWith("#")) continue;
    list.lines.push(line);
    if (list.items.push(item) > MAX_ITEMS) break;
  }
  return list;
}

function itemsOfTable(file: string, text: string, mentioned: readonly string[]): ItemList {
  // Every row becomes an item that names every column, as in `"NAME":"",`, however short the row is.
  const checkSize = (header: string[], rows: number): void => {
    const names = header.filter(Boolean);
    if (rows * (names.join("").length + 6 * names.length) <= MAX_ITEM_BYTES) return;
    const message = `with its columns named in every item, this is over the limit of ${describeLimit(MAX_ITEM_BYTES)}`;
    throw new InputError([{ file, message }]);
  };
  const section = dataSection(file, text);
  const table = parseTable(file, section ?? text, { columns: [], maxRows: MAX_ITEM_ROWS, checkSize });
  const { header, rows } = table;
  const problems = new Problems();
  const { variables, warnings } = variablesOf(table, mentioned, problems);

  const last = rows.at(-1);
  if (last && /^(grand )?totals?:?$/i.test(last.cells[0] ?? "") && last.cells.includes("")) {
    const message = "looks like a row of totals: delete it, or fill its empty cells";
    problems.include({ file, line: last.line, message });
  }
  // An Illumina sheet may start with the lane, which does not tell its rows apart.
  const [valueAt = header.findIndex(Boolean)] = ["item", "value", ...(section ? ["sample_id"] : [])]
    .map((wanted) => header.map(columnKey).indexOf(wanted))
    .filter((at) => at >= 0);
  const blank = rows.find(({ cells }) => !cells[valueAt]);
  if (blank) {
    const message = `this row has no ${quote(header[valueAt] ?? "")}, so its task's DROVER_ITEM is empty`;
    warnings.push({ file, line: blank.line, message });
  }
  const sizes = sizesOf(table, problems, warnings);
  const items = rows.map(({ cells }, index): Item => {
    const size = sizes[index];
    const env = Object.fromEntries(variables.map(({ name, at }) => [name, cells[at] ?? ""]));
    return { value: cells[valueAt] ?? "", ...(size !== undefined && { size }), env };
  });
  problems.throwIfAny();
  return { items, lines: rows.map(({ line }) => line), warnings };
}

/** Reads the `size` column. A column of words, such as small and large, is only a variable and gives no sizes. */
function sizesOf(table: Table, problems: Problems, warnings: Problem[]): (number | undefined)[] {
  if (table.isRepeated("size")) return [];
  const cellOf = (row: Row): string => table.text(row, "size");
  const isNumber = (row: Row): boolean => parseNumber(cellOf(row), ",") !== undefined;
  if (!table.rows.some(isNumber)) return [];

  // A spreadsheet's error, such as #DIV/0!, is refused, because the sheet is then probably wrong.
  const hasSize = (row: Row): boolean => isNumber(row) || /^#.*[!?]$/.test(cellOf(row));
  const [unread, ...others] = table.rows.filter((row) => !hasSize(row) && !isMissing(cellOf(row)));
  if (unread) {
    const rows = others.length > 0 ? `this row and ${plural(others.length, "other")} have` : "this row has";
    const message = `size ${quote(cellOf(unread))} is not a number, so ${rows} no size`;
    warnings.push({ file: table.file, line: unread.line, message });
  }
  return table.rows.map((row) =>
    hasSize(row) ? problems.attempt(() => table.number(row, "size")) : undefined,
  );
}
