import { InputError, quote } from "../model/errors.js";
import { variableFault } from "../model/fields.js";
import { describeLimit, MAX_DOCUMENT_BYTES, MAX_ITEM_ROWS, MAX_ITEMS } from "../model/input-limits.js";
import type { Item } from "../model/job.js";
import { Problems } from "../model/parse.js";
import { parseNumber, plural } from "../model/units.js";
import { readTable, type Table } from "./table.js";
import { readText } from "./text.js";

interface ItemList {
  items: (string | Item)[];
  /** Each item came from the line at the same index here. */
  lines: number[];
}

/**
 * Reads a `.csv` or `.tsv` file as a table, and any other file as one item a line. `mentioned` lists the variables
 * that the job uses. A column that differs from one of them only in letter case is also given that spelling.
 */
export async function readItems(file: string, mentioned: readonly string[] = []): Promise<ItemList> {
  // Every row becomes an item that names every column, as in `"NAME":"",`, however short the row is.
  const checkSize = (header: string[], rows: number): void => {
    const names = header.filter(Boolean);
    if (rows * (names.join("").length + 6 * names.length) <= MAX_DOCUMENT_BYTES) return;
    const message = `with its columns named in every item, this is over the limit of ${describeLimit(MAX_DOCUMENT_BYTES)}`;
    throw new InputError([{ file, message }]);
  };
  const list = /\.(csv|tsv)$/i.test(file)
    ? itemsOfTable(
        await readTable(file, { columns: [], limit: MAX_DOCUMENT_BYTES, maxRows: MAX_ITEM_ROWS, checkSize }),
        mentioned,
      )
    : itemsOfLines(await readText(file, MAX_DOCUMENT_BYTES));
  if (list.items.length === 0) throw new InputError([{ file, message: "has no items" }]);
  if (list.items.length > MAX_ITEMS) {
    throw new InputError([{ file, message: `is over the limit of ${plural(MAX_ITEMS, "item")}` }]);
  }
  return list;
}

function itemsOfLines(text: string): ItemList {
  const list: ItemList = { items: [], lines: [] };
  for (const [at, line] of text.split("\n").entries()) {
    const item = line.trim();
    if (item === "" || item.startsWith("#")) continue;
    list.lines.push(at + 1);
    if (list.items.push(item) > MAX_ITEMS) break;
  }
  return list;
}

function itemsOfTable(table: Table, mentioned: readonly string[]): ItemList {
  const { file, header, headerLine, rows } = table;
  const problems = new Problems();
  const columns = [...header.entries()].filter(
    ([at, title]) => title !== "" || rows.some(({ cells }) => cells[at]),
  );
  const variables = columns.flatMap(([at, title]) => {
    const variable = title.replace(/[ -]+/g, "_");
    const fault = variableFault(variable);
    if (fault) {
      const message = `the header's cell ${at + 1}, ${quote(title)}, cannot name a variable: ${fault}; a table starts with a header, and a plain list goes in a .txt file`;
      problems.include({ file, line: headerLine, message });
    }
    const spellings = mentioned.filter((name) => name.toLowerCase() === variable.toLowerCase());
    return (spellings.includes(variable) ? [variable] : [variable, ...spellings]).map((name) => ({
      name,
      at,
    }));
  });

  const valueColumn = ["item", "value"].find((column) => table.has(column)) ?? columns[0]?.[1] ?? "";
  // A `size` column of words, such as small and large, is only a variable and gives the items no size.
  const hasSizes = rows.some((row) => parseNumber(table.text(row, "size"), ",") !== undefined);
  const last = rows.at(-1);
  if (last && /^(grand )?totals?:?$/i.test(last.cells[0] ?? "") && last.cells.includes("")) {
    problems.include({
      file,
      line: last.line,
      message: "looks like a row of totals: delete it, or fill its empty cells",
    });
  }
  const items = rows.map((row): Item => {
    const size = hasSizes ? problems.attempt(() => table.number(row, "size")) : undefined;
    const env = Object.fromEntries(variables.map(({ name, at }) => [name, row.cells[at] ?? ""]));
    return { value: table.text(row, valueColumn), ...(size !== undefined && { size }), env };
  });
  problems.throwIfAny();
  return { items, lines: rows.map(({ line }) => line) };
}
