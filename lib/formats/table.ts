import { CsvError, parse } from "csv-parse/sync";
import { InputError, quote } from "../model/errors.js";
import {
  type DecimalMark,
  describeUnclearMark,
  hasUnclearMark,
  parseNumber,
  plural,
} from "../model/units.js";
import { columnKey, findHeader } from "./table-header.js";
import { readText } from "./text.js";

interface TableOptions {
  /** The table must have these columns. They also help to tell the header from the titles above it. */
  columns: readonly string[];
  /** Returns advice on how to add a missing column. */
  advice?: (column: string) => string;
  maxRows?: number;
  /** This is called before any row is parsed, with the header and the number of rows. It throws to refuse the table. */
  checkSize?: (header: string[], lines: number) => void;
}

export interface Row {
  /** The row starts on this line of the file. Lines count from 1. */
  line: number;
  cells: string[];
}

/** Reads values separated by commas, semicolons or tabs. It skips titles, `#` comments and empty rows. `limit` is in bytes. */
export async function readTable(file: string, options: TableOptions & { limit?: number }): Promise<Table> {
  return parseTable(file, await readText(file, options.limit), options);
}

/** Returns whether a cell is empty, or holds one of the marks that R, pandas and spreadsheets write for no value. */
export function isMissing(cell: string): boolean {
  return /^(|-+|[–—.?]|#?N\/?A|<NA>|NaN|NULL|None|unknown|missing)$/i.test(cell);
}

export function parseTable(
  file: string,
  text: string,
  { columns, advice, maxRows, checkSize }: TableOptions,
): Table {
  if (maxRows !== undefined && countLines(text) > maxRows + 1) {
    throw new InputError([{ file, message: `is over the limit of ${plural(maxRows, "row")}` }]);
  }
  const header = findHeader(text, columns);
  if (!header) throw new InputError([{ file, message: "is empty" }]);
  const refuse = (line: number, message: string): InputError => new InputError([{ file, line, message }]);

  const keys = header.cells.map(columnKey);
  const missing = columns.filter((column) => !keys.includes(columnKey(column)));
  if (missing.length > 0) {
    const fault = (column: string): string =>
      `has no column ${quote(column)}${advice ? `: ${advice(column)}` : ""}`;
    throw new InputError(missing.map((column) => ({ file, line: header.line, message: fault(column) })));
  }

  checkSize?.(header.cells, countLines(text, /^[^#\n\w]*\w.*/gm) - header.line);

  const rows: Row[] = [];
  const width = keys.findLastIndex(Boolean) + 1;
  const lastOfHeader = header.line + header.typed.split("\n").length - 1;
  let lastLine = lastOfHeader;
  try {
    parse(text.split("\n").slice(lastOfHeader).join("\n"), {
      delimiter: header.delimiter,
      comment: "#",
      comment_no_infix: true,
      relax_column_count: true,
      relax_quotes: true,
      skip_empty_lines: true,
      on_record: (record: string[], { lines }) => {
        lastLine = lastOfHeader + lines;
        const line = lastLine - record.join("").split("\n").length + 1;
        const cells = record.map((cell) => cell.trim());
        if (cells.slice(width).some(Boolean)) {
          const advice = `put quotes around a value that holds ${quote(header.delimiter)}`;
          throw refuse(line, `has ${plural(cells.length, "cell")}, and the header has ${width}: ${advice}`);
        }
        if (cells.some(Boolean)) rows.push({ line, cells });
        return null;
      },
    });
  } catch (error) {
    throw error instanceof CsvError ? refuse(lastLine + 1, "has a quote that is never closed") : error;
  }
  return new Table(file, header.cells.slice(0, width), header.line, rows);
}

/** Counts the lines that are not empty, which is far quicker than parsing them. */
function countLines(text: string, line = /.+/g): number {
  let lines = 0;
  while (line.test(text)) lines += 1;
  return lines;
}

/** A table finds its columns in any letter case. The cells of a missing column read as empty. */
export class Table {
  private readonly positions: Map<string, number>;
  private readonly repeated: Set<string>;
  private readonly marks = new Map<string, DecimalMark | "mixed" | undefined>();

  constructor(
    readonly file: string,
    /** The header keeps its cells as they were typed. */
    readonly header: string[],
    readonly headerLine: number,
    readonly rows: Row[],
  ) {
    this.positions = new Map(header.map((column, at) => [columnKey(column), at]));
    this.repeated = new Set(header.map(columnKey).filter((key, at) => this.positions.get(key) !== at));
  }

  /** Two columns may share a name, as long as nothing is read by that name. */
  isRepeated(column: string): boolean {
    return this.repeated.size > 0 && this.repeated.has(columnKey(column));
  }

  has(column: string): boolean {
    return this.positions.has(columnKey(column));
  }

  text(row: Row, column: string): string {
    if (this.isRepeated(column)) {
      const message = `has two columns called ${quote(column)}`;
      throw new InputError([{ file: this.file, line: this.headerLine, message }]);
    }
    return row.cells[this.positions.get(column) ?? this.positions.get(columnKey(column)) ?? -1] ?? "";
  }

  /**
   * Returns a cell's number, or `undefined` if the cell is empty. An ambiguous number such as `1,500` is read with
   * the decimal mark of the column's other cells, and is refused if they show none.
   */
  number(row: Row, column: string): number | undefined {
    const cell = this.text(row, column);
    if (cell === "") return undefined;
    const mark = hasUnclearMark(cell) ? this.markOf(column) : undefined;
    const value = mark === "mixed" ? undefined : parseNumber(cell, mark);
    if (value !== undefined) return value;
    throw this.refuse(
      row,
      column,
      hasUnclearMark(cell) ? describeUnclearMark(cell) : `${quote(cell)} is not a number`,
    );
  }

  /** Returns an error that names the cell. */
  refuse({ line }: Row, column: string, message: string): InputError {
    return new InputError([{ file: this.file, line, path: [column], message }]);
  }

  private markOf(column: string): DecimalMark | "mixed" | undefined {
    if (!this.marks.has(column)) {
      const clear = this.rows.map((row) => this.text(row, column)).filter((cell) => !hasUnclearMark(cell));
      const comma = clear.some((cell) => /^[^,]*\d,\d+$|\.\d{3}\./.test(cell));
      const point = clear.some((cell) => /^[^.]*\d\.\d+$|,\d{3},/.test(cell));
      this.marks.set(column, comma && point ? "mixed" : comma ? "," : point ? "." : undefined);
    }
    return this.marks.get(column);
  }
}
