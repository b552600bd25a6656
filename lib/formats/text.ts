import { closeSync, createReadStream, openSync, readSync } from "node:fs";
import { stat } from "node:fs/promises";
import { InputError } from "../model/errors.js";
import { describeLimit } from "../model/input-limits.js";
import { MIB } from "../model/units.js";

const DEFAULT_LIMIT = 64 * MIB;

const READ_ERRORS: Record<string, string> = {
  ENOENT: "there is no such file",
  ENOTDIR: "there is no such file",
  EISDIR: "is a folder, not a file",
  EACCES: "may not be read: permission denied",
};

/** Reads UTF-8, or UTF-16 with a byte-order mark, and ends every line with `\n`. The limit is in bytes. */
export async function readText(file: string, limit = DEFAULT_LIMIT): Promise<string> {
  const bytes = await readUpTo(file, limit).catch((error) => Promise.reject(unreadable(file, error)));
  return decodeText(file, bytes, limit);
}

/** Problems are placed in this file when the text came from standard input. */
export const STANDARD_INPUT = "stdin";

/** Does the same as `readText` for standard input. */
export async function readStandardInput(limit: number): Promise<string> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of process.stdin) {
    chunks.push(chunk);
    length += chunk.length;
    if (length > limit) break;
  }
  return decodeText(STANDARD_INPUT, Buffer.concat(chunks), limit);
}

/** Does the same as `readText` for a caller that cannot await, such as a CDK construct. */
export function readTextSync(file: string, limit: number): string {
  let bytes: Buffer;
  try {
    bytes = readUpToSync(file, limit + 1);
  } catch (error) {
    throw unreadable(file, error as NodeJS.ErrnoException);
  }
  return decodeText(file, bytes, limit);
}

function unreadable(file: string, { code = "", message }: NodeJS.ErrnoException): InputError {
  return new InputError([{ file, message: READ_ERRORS[code] ?? `cannot be read: ${message}` }]);
}

export function decodeText(file: string, bytes: Buffer | undefined, limit: number): string {
  const refuse = (message: string, line?: number): InputError => new InputError([{ file, line, message }]);
  if (!bytes || bytes.length > limit)
    throw refuse(`is over the limit of ${describeLimit(limit)} for this kind of file`);

  const mark = bytes.subarray(0, 2).toString("hex");
  const encoding = mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : "utf-8";
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const lossy = new TextDecoder(encoding).decode(bytes);
    const { line } = positionAt(lossy, lossy.indexOf("\uFFFD"));
    throw refuse(`is not ${encoding.toUpperCase()} text: save it as UTF-8`, line);
  }
  const nul = text.indexOf("\0");
  if (nul >= 0)
    throw refuse("holds a NUL byte, so it is not plain text: save it as UTF-8", positionAt(text, nul).line);
  if (/^\s*```/.test(text)) {
    const { line } = positionAt(text, text.indexOf("`"));
    throw refuse("starts with a Markdown code fence: keep only what is between the fences", line);
  }
  return text.replace(/\r\r?\n|\r/g, "\n");
}

/** Returns the line and column of an offset into a text. Both count from 1. */
export function positionAt(text: string, offset: number): { line: number; column: number } {
  let line = 1;
  let start = 0;
  for (let end = text.indexOf("\n"); end >= 0 && end < offset; end = text.indexOf("\n", start)) {
    line += 1;
    start = end + 1;
  }
  return { line, column: offset - start + 1 };
}

/**
 * Returns the file's bytes, or `undefined` if it is over the limit. It streams, so that an endless pipe is cut off
 * too.
 */
async function readUpTo(file: string, limit: number): Promise<Buffer | undefined> {
  if ((await stat(file)).size > limit) return undefined;
  const chunks = await createReadStream(file, { end: limit, highWaterMark: MIB }).toArray();
  const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  return length > limit ? undefined : Buffer.concat(chunks);
}

function readUpToSync(file: string, length: number): Buffer {
  const descriptor = openSync(file, "r");
  try {
    const bytes = Buffer.allocUnsafe(length);
    let filled = 0;
    for (let read = 1; read > 0 && filled < length; filled += read) {
      read = readSync(descriptor, bytes, filled, length - filled, null);
    }
    return bytes.subarray(0, filled);
  } finally {
    closeSync(descriptor);
  }
}
