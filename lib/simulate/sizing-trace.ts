import { isMissing, type Row, readTable, type Table } from "../formats/table.js";
import { InputError, quote } from "../model/errors.js";
import { MIB, parseBytes, parseNumber, parseSeconds } from "../model/units.js";
import { DEFAULT_REQUEST } from "../policy/admission/rules.js";

/** This is a task that a trace records as completed. Its times are in milliseconds. */
export interface TracedTask {
  process: string;
  requestMiB: number;
  peakMiB: number;
  start: number;
  complete: number;
  realtime: number;
}

const MEASURES = ["realtime", "peak_rss"];

/** When one of these columns is missing, it is derived from the listed ones, which Nextflow writes by default. */
const DERIVED_COLUMNS = {
  process: ["name"],
  start: ["submit", "duration"],
  complete: ["submit", "duration"],
};

const ADVICE =
  "add it to trace.fields in nextflow.config, as in " +
  "trace.fields = 'process,status,memory,start,complete,realtime,peak_rss'";

/** Raw values are whole numbers, so a mark before three digits can only be a spreadsheet's thousands separator. */
const GROUPED = /^[1-9]\d{0,2}(?:[.,'’\s]\d{3})+$/;
const DATE = /^(\d{4}[-/]\d\d[-/]\d\d)[ T](\d\d:\d\d:\d\d(?:\.\d+)?) ?(Z|[+-]\d\d:?\d\d)?$/;

export interface Trace {
  tasks: TracedTask[];
  /** This counts the rows that failed or were not measured. */
  leftOut: number;
  /** If the trace records no requests, as Nextflow's default columns do not, every task is given this one. */
  assumedRequestMiB?: number;
}

/** Reads a Nextflow trace, raw or in human units. */
export async function readTrace(file: string): Promise<Trace> {
  const table = await readTable(file, { columns: MEASURES, advice: () => ADVICE, limit: 256 * MIB });
  const missing = Object.entries(DERIVED_COLUMNS)
    .filter(([column, sources]) => !table.has(column) && !sources.every((other) => table.has(other)))
    .map(([column]) => ({
      file,
      line: table.headerLine,
      message: `has no column ${quote(column)}: ${ADVICE}`,
    }));
  if (missing.length > 0) throw new InputError(missing);

  const hasRequests = table.rows.some((row) => hasRequest(table, row));
  const assumedRequestMiB = hasRequests ? undefined : DEFAULT_REQUEST.memoryMiB;
  const tasks = table.rows.flatMap((row) => taskOf(table, row, assumedRequestMiB) ?? []);
  if (tasks.length === 0) {
    throw new InputError([{ file, message: "has no completed task with a realtime and a peak_rss" }]);
  }
  return { tasks, leftOut: table.rows.length - tasks.length, assumedRequestMiB };
}

function hasRequest(table: Table, row: Row): boolean {
  const memory = table.text(row, "memory");
  return !isMissing(memory) && (parseNumber(memory) ?? parseBytes(memory)) !== 0;
}

function taskOf(table: Table, row: Row, assumedRequestMiB: number | undefined): TracedTask | undefined {
  if (table.has("status") && !/^(completed|cached)$/i.test(table.text(row, "status"))) return undefined;
  if (assumedRequestMiB === undefined && !hasRequest(table, row)) return undefined;
  const times = [
    table.has("start") ? ["start"] : [],
    table.has("complete") ? "complete" : ["submit", "duration"],
  ];
  if ([...MEASURES, ...times.flat()].some((column) => isMissing(table.text(row, column)))) return undefined;

  /** Reads a cell. A number without a unit is raw, which means bytes or milliseconds. */
  const read = (column: string, kind: string, parse: (text: string) => number | undefined): number => {
    const text = table.text(row, column);
    if (/^[\d.,]+e\+?\d+$/i.test(text)) {
      throw table.refuse(
        row,
        column,
        `${text} was rounded by a spreadsheet: use the trace as Nextflow wrote it`,
      );
    }
    const value = GROUPED.test(text) ? Number(text.replace(/\D/g, "")) : (parseNumber(text) ?? parse(text));
    if (value !== undefined && value >= 0 && value <= Number.MAX_SAFE_INTEGER) return value;
    throw table.refuse(row, column, `${quote(text)} is not ${kind}`);
  };
  const size = (column: string): number => read(column, "a size such as 1.5 GB", parseBytes) / MIB;
  const duration = (column: string): number => read(column, "a duration such as 5m 18s", parseMilliseconds);
  const timestamp = (column: string): number => read(column, "a time such as 2024-05-14 19:45:25", parseDate);

  const requestMiB = assumedRequestMiB ?? Math.ceil(size("memory"));
  const realtime = duration("realtime");
  const complete = table.has("complete") ? timestamp("complete") : timestamp("submit") + duration("duration");
  const start = table.has("start") ? timestamp("start") : complete - realtime;
  // A task's name is the name of its process, followed by a tag in brackets.
  const process = table.text(row, "process") || table.text(row, "name").replace(/ \(.*/s, "");
  if (process === "") throw table.refuse(row, "process", "is empty");
  return { process, requestMiB, peakMiB: size("peak_rss"), start, complete, realtime };
}

function parseMilliseconds(text: string): number | undefined {
  const seconds = parseSeconds(text);
  return seconds === undefined ? undefined : Math.round(seconds * 1000);
}

/** A trace names no time zone. Only the order of its times matters, so they are read as UTC. */
function parseDate(text: string): number | undefined {
  const [, day, time, zone = "Z"] = DATE.exec(text) ?? [];
  const timestamp = Date.parse(`${day?.replaceAll("/", "-")}T${time}${zone}`);
  return Number.isNaN(timestamp) ? undefined : timestamp;
}
