import { parse } from "csv-parse/sync";
import { positionAt } from "./text.js";

const DELIMITERS = ["\t", ";", ",", "|"];
const SAMPLE_LINES = 100;
const SAMPLE_CHARACTERS = 65_536;
const MAX_TITLE_LINES = 5;

interface Line {
  /** From 1. */
  line: number;
  typed: string;
  delimiter: string;
  cells: string[];
}

/** Columns are the same whatever their letter case, and whether words are joined by a space, `-` or `_`. */
export function columnKey(column: string): string {
  return column.toLowerCase().replace(/[\s_-]+/g, "_");
}

/** The row that names most of the wanted columns, or else the first below any titles. */
export function findHeader(text: string, wanted: readonly string[]): Line | undefined {
  const sample = sampleOf(text);
  const readings = DELIMITERS.map((delimiter) =>
    sample.map(({ line, typed }): Line => ({ line, typed, delimiter, cells: cellsOf(typed, delimiter) })),
  );
  const named = ({ cells }: Line): number => {
    const keys = cells.map(columnKey);
    return wanted.filter((column) => keys.includes(columnKey(column))).length;
  };
  const naming = best(readings.flat(), named);
  if (naming && named(naming) > 0) return naming;

  const candidates = readings.flatMap((reading) => {
    const rows = reading.filter((row) => !isRemark(row));
    const header = belowTitles(rows);
    return header ? [{ header, rows: rows.filter(({ line }) => line >= header.line) }] : [];
  });
  return best(candidates, ({ header, rows }) => plausibility(header, rows))?.header;
}

/** A comment, or a line that goes on for as long as a cell's quotes are open. */
const RECORD = /(#.*|(?:(?<![^\n,;\t|])"(?:[^"]|"")*"|.)*)\n/g;

function sampleOf(text: string): Pick<Line, "line" | "typed">[] {
  const records = [...`${text.slice(0, SAMPLE_CHARACTERS)}\n`.matchAll(RECORD)].slice(0, SAMPLE_LINES);
  return records.map(({ 1: typed = "", index }) => ({ line: positionAt(text, index).line, typed }));
}

/** A comment, or the `sep=;` that Excel reads. `#a,b` on the first line is how some tools write a header. */
function isRemark({ line, typed, cells }: Line): boolean {
  const isHeader = line === 1 && cells.length > 1 && /^#\w[^ ]*$/.test(typed);
  return /^\s*(#|"?sep=.?"?$)/.test(typed) && !isHeader;
}

/** Names count for most, since a row with decimal commas splits at commas too, and makes a poor header. */
function plausibility(header: Line, rows: Line[]): number {
  const names = header.cells.filter((cell) => /^\p{L}[\p{L}\d _-]*$/u.test(cell)).length;
  const alike = rows.filter(({ cells }) => cells.length > 1 && cells.length === header.cells.length).length;
  return (names > 1 ? names * SAMPLE_LINES : 0) + alike + (names === 1 ? 0.5 : 0);
}

/** Titles are a few narrower lines above an empty one, or a lone cell above a wider table. */
function belowTitles(rows: Line[]): Line | undefined {
  const filled = rows.map(({ cells }) => cells.filter(Boolean).length);
  const width = Math.max(...filled);
  const first = filled.findIndex((count) => count > 0);
  const gap = filled.indexOf(0, first);
  const hasTitleBlock = gap > first && gap - first <= MAX_TITLE_LINES && filled.includes(width, gap);

  return rows.find(({ cells }, at) => {
    const count = filled[at] ?? 0;
    const isPhrase = /[\s:]/.test(cells.join(""));
    if (hasTitleBlock && at < gap && (count < width || (width === 1 && isPhrase && gap === first + 1)))
      return false;
    if (count !== 1 || width === 1) return count > 0;
    return (
      !isPhrase && rows.some((row, below) => below > at && filled[below] === 1 && row.cells.length === 1)
    );
  });
}

function cellsOf(line: string, delimiter: string): string[] {
  const [cells = []] = parse(line.replace(/^#\s*/, ""), {
    delimiter,
    relax_quotes: true,
    skip_records_with_error: true,
  });
  return cells.map((cell) => cell.trim());
}

function best<Option>(options: Option[], score: (option: Option) => number): Option | undefined {
  const scores = options.map(score);
  return options[scores.indexOf(Math.max(...scores))];
}
