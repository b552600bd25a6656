import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  mkdirSync,
  openSync,
  readSync,
  rmdirSync,
} from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { type Evidence, MAX_OUTPUT_BYTES } from "../model/attempt.js";
import type { Masker } from "./masker.js";
import { execute, messageOf } from "./system.js";

/** Holds the paths of an attempt's own temporary folder on the node. */
export interface Scratch {
  folder: string;
  tmp: string;
  output: string;
  /** This is the private folder, if the group declares files. */
  work: string;
}

export function scratchAt(folder: string): Scratch {
  return {
    folder,
    tmp: join(folder, "tmp"),
    output: join(folder, "output.json"),
    work: join(folder, "work"),
  };
}

export function makeScratch({ tmp }: Scratch): void {
  mkdirSync(tmp, { recursive: true, mode: 0o700 });
}

export async function removeScratch({ folder, tmp }: Scratch): Promise<void> {
  try {
    rmdirSync(tmp);
    rmdirSync(folder);
  } catch {
    await removeFolder(folder);
  }
}

export async function removeFolder(folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true }).catch(async () => {
    // Go leaves read-only folders, and Node cannot reach into a tree deeper than PATH_MAX. These programs can.
    await execute("chmod", ["-R", "u+rwX", folder]).catch(() => {});
    await execute("rm", ["-rf", folder]);
  });
}

/** A link is not followed, since a container could point it at one of the node's files. */
function readSmallFile(path: string): string {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const { size } = fstatSync(fd);
    if (size > MAX_OUTPUT_BYTES) throw new Error(`holds ${size} bytes, and the limit is ${MAX_OUTPUT_BYTES}`);
    const data = Buffer.alloc(size);
    return data.toString("utf8", 0, readSync(fd, data));
  } finally {
    closeSync(fd);
  }
}

/** Masks token by token, so that the result is still JSON and large numbers keep their digits. */
export function maskJson(text: string, masker: Masker): string {
  const tokensMasked = text.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, (token) => {
    const value = token.startsWith('"') ? String(JSON.parse(token)) : token;
    const masked = masker.mask(value);
    return masked === value ? token : JSON.stringify(masked);
  });
  // A secret that is itself JSON spans several tokens. If masking it breaks the syntax, the result becomes a
  // string.
  const masked = masker.mask(tokensMasked);
  return isJson(masked) ? masked : JSON.stringify(masked);
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export function readOutput(
  { output: path }: Scratch,
  masker: Masker,
): Pick<Evidence, "output" | "outputError"> {
  try {
    const found = lstatSync(path, { throwIfNoEntry: false });
    if (found && !found.isFile()) throw new Error("is not a plain file");
    const text = found ? readSmallFile(path).trim() : "";
    if (text === "") return {};
    // The parser's own message quotes a piece of the text, which may be a piece of a secret.
    if (!isJson(text))
      throw new Error(`is not JSON; it starts ${JSON.stringify(masker.mask(text).slice(0, 60))}`);
    const output = maskJson(text, masker);
    if (output.length > MAX_OUTPUT_BYTES)
      throw new Error(`is over ${MAX_OUTPUT_BYTES} bytes with secrets masked`);
    return { output };
  } catch (error) {
    return { outputError: `DROVER_OUTPUT ${messageOf(error)}`.slice(0, 1000) };
  }
}
