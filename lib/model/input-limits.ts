import { InputError, type Path } from "./errors.js";
import { MIB, plural } from "./units.js";

export const MAX_DOCUMENT_BYTES = 5 * MIB;
export const MAX_DEPTH = 32;
/** The parser holds every value of a file in memory at once. */
export const MAX_FILE_VALUES = 1_000_000;
export const MAX_KEYS = 10_000;
export const MAX_ALIASES = 100_000;
export const MAX_CLASSES = 1000;
export const MAX_PRESETS = 1000;
export const MAX_GROUPS = 5000;
export const MAX_TASKS = 100_000;
export const TOO_MANY_TASKS = `is over the limit of ${plural(MAX_TASKS, "task")}: set chunk, so that a task runs several items`;
/** A job's commands may run this many times in all. Only `chunk` makes that more than the number of tasks. */
export const MAX_ITEMS = 1_000_000;
/** A row becomes an item of 30 bytes or more, so a longer table could not fit in a job. */
export const MAX_ITEM_ROWS = 175_000;
export const MAX_NAME_LENGTH = 255;
/** Linux passes no string above 128 KB to a program, and the node adds variables of its own. */
export const MAX_COMMAND_BYTES = 64 * 1024;
export const COMMAND_TOO_LONG = `is over the limit of ${describeLimit(MAX_COMMAND_BYTES)}: put it in a script`;
export const MAX_ENVIRONMENT_BYTES = 64 * 1024;
export const MAX_VARIABLES = 1000;
/** This bounds what one task's items add to its assignment, so that many assignments fit in one reply to an agent. */
export const MAX_CHUNK_BYTES = 128 * 1024;
/**
 * This bounds a job with its defaults and presets merged in and its matrices expanded, which handlers hold in memory.
 */
export const MAX_SPEC_BYTES = 32 * MIB;
export const MAX_SELECTORS = 20;
export const MAX_SCRIPT_BYTES = 64 * 1024;
/** Past this many, more problems tell a reader nothing new, and cost time to find. */
export const MAX_PROBLEMS = 100;

const encoder = new TextEncoder();

export function byteLength(text: string): number {
  return /[\x80-\uffff]/.test(text) ? encoder.encode(text).length : text.length;
}

export function describeLimit(bytes: number): string {
  return bytes < MIB ? `${bytes / 1024} KB` : `${bytes / MIB} MB`;
}

/** Stops at the limit, so a few aliases that stand for a huge document cost no more than a legal one. */
export function checkDocumentLimits(document: unknown): void {
  let bytes = 0;
  const path: Path[number][] = [];

  function measure(value: unknown): void {
    if (typeof value !== "object" || value === null) {
      bytes += typeof value === "string" ? byteLength(value) + 3 : String(value).length + 1;
    } else if (path.length >= MAX_DEPTH) {
      const message = `is nested deeper than the limit of ${MAX_DEPTH} levels`;
      throw new InputError([{ path: path.slice(0, 4), message }]);
    } else {
      bytes += 2;
      if (Array.isArray(value)) value.forEach(measureEntry);
      else for (const key of Object.keys(value)) measureEntry(Reflect.get(value, key), key);
    }
    if (bytes > MAX_DOCUMENT_BYTES) {
      const limit = describeLimit(MAX_DOCUMENT_BYTES);
      throw new InputError(`as JSON, with its aliases and files read in, this is over the limit of ${limit}`);
    }
  }

  function measureEntry(value: unknown, key: Path[number]): void {
    if (typeof key === "string") bytes += byteLength(key) + 3;
    path.push(key);
    measure(value);
    path.pop();
  }
  measure(document);
}
