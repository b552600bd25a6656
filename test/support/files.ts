import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { InputError } from "../../lib/model/errors.js";

/** Writes files into a folder that lasts for one test, and returns the path of the first. */
export function saved(files: Record<string, string | Buffer>): string {
  const folder = mkdtempSync(join(tmpdir(), "drover-files-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return join(folder, Object.keys(files)[0]!);
}

/** Returns the message of the InputError that the action throws, with files named without their folder. */
export async function refusalOf(action: () => unknown): Promise<string> {
  try {
    await action();
  } catch (error) {
    if (error instanceof InputError) return error.message.replace(/\S*drover-files-\w+\//g, "");
    throw error;
  }
  throw new Error("it was not refused");
}

/** People save text files in each of these forms. */
export const SAVED_FORMS: [string, (text: string) => string | Buffer][] = [
  ["a byte-order mark", (text) => `\uFEFF${text}`],
  ["UTF-16 LE", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
  ["UTF-16 BE", (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
  ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["CR", (text) => text.replaceAll("\n", "\r")],
  ["no last line end", (text) => text.trimEnd()],
  ["comments", (text) => `# it's a "note", here\n${text.replace("\n", "\n# another; one\n")}# the end\n`],
  ["empty rows", (text) => `\n${text.replace("\n", "\n\n")}\n\n`],
];
