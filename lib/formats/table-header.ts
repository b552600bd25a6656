import { parse } from "csv-parse/sync";
import { positionAt } from "./text.js";

const DELIMITERS = ["\t", ";", ",", "|"];
const SAMPLE_LINES = 100;
const SAMPLE_CHARACTERS = 65_536;
const MAX_TITLE_LINES = 5;

interface SampledRow {
  /** Lines count from 1. */
  line: number;
  typed: string;
  delimiter: string;
  cells: string[];
}

/** Returns the key by which columns are compared. It ignores letter case, and treats a space, `-` and `_` alike. */
export function columnKey(column: string): string {
  return column.toLowerCase().replace(/[\s_-]+/g, "_");
}

/**
 * Returns the row that names most of the wanted columns. If no row names any, returns the first row below the titles.
 */
export function findHeader(text: string, wanted: readonly string[]): SampledRow | undefined {
  const sample = sampleOf(text);
  const rowsByDelimiter = DELIMITERS.map((delimiter) =>
    sample.map(
      ({ line, typed }): SampledRow => ({ line, typed, delimiter, cells: cellsOf(typed, delimiter) }),
    ),
  );
  const countWanted = ({ cells }: SampledRow): number => {
    const keys = cells.map(columnKey);
    return wanted.filter((column) => keys.includes(columnKey(column))).length;
  };
  const bestNamed = best(rowsByDelimiter.flat(), countWanted);
  if (bestNamed && countWanted(bestNamed) > 0) return bestNamed;

  const candidates = rowsByDelimiter.flatMap((sampled) => {
    const rows = sampled.filter((row) => !isComment(row));
    const header = firstRowBelowTitles(rows);
    return header ? [{ header, rows: rows.filter(({ line }) => line >= header.line) }] : [];
  });
  return best(candidates, ({ header, rows }) => headerScore(header, rows))?.header;
}

/** This matches one record: a comment, or a line together with any further lines that a quoted cell spans. */
const RECORD = /(#.*|(?:(?<![^\n,;\t|])"(?:[^"]|"")*"|.)*)\n/g;

function sampleOf(text: string): Pick<SampledRow, "line" | "typed">[] {
  const start = Math.max(0, text.search(/[^\n]/));
  const records = [...`${text.slice(start, start + SAMPLE_CHARACTERS)}\n`.matchAll(RECORD)].slice(
    0,
    SAMPLE_LINES,
  );
  return records.map(({ 1: typed = "", index }) => ({ line: positionAt(text, start + index).line, typed }));
}

/**
 * Returns whether a line is a comment or Excel's `sep=;` hint. A first line such as `#a,b` is a header, because some
 * tools write one that way.
 */
function isComment({ line, typed, cells }: SampledRow): boolean {
  const isHeader = line === 1 && cells.length > 1 && /^#\w[^ ]*$/.test(typed);
  return /^\s*(#|"?sep=.?"?$)/.test(typed) && !isHeader;
}

/**
 * Scores how likely a row is to be the header. Cells that look like names count most, because a data row with decimal
 * commas also splits evenly at commas.
 */
function headerScore(header: SampledRow, rows: SampledRow[]): number {
  const names = header.cells.filter((cell) => /^\p{L}[\p{L}\d _-]*$/u.test(cell)).length;
  const alike = rows.filter(({ cells }) => cells.length > 1 && cells.length === header.cells.length).length;
  return (names > 1 ? names * SAMPLE_LINES : 0) + alike + (names === 1 ? 0.5 : 0);
}

/**
 * Returns the first row that is not a title. Titles are a few narrow lines above an empty line, or a single cell
 * above a wider table.
 */
function firstRowBelowTitles(rows: SampledRow[]): SampledRow | undefined {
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
