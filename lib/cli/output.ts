import { COLUMNS, clip, forTerminal, paint } from "./text.js";

const ERASE_LINE = "\r\x1b[K";
let statusLine = "";

/** Prints a command's result on standard output: one JSON document under `--json`, and otherwise the text. */
export function answer(flags: { json?: boolean }, document: unknown, render: () => string): void {
  if (flags.json) process.stdout.write(`${toJson(document)}\n`);
  else write(process.stdout, render());
}

/** Prints a message on standard error, where everything but the result goes. */
export function say(text: string): void {
  write(process.stderr, text);
}

export function warn(text: string): void {
  say(`${paint("yellow", "warning:")} ${text}`);
}

export function isLive(): boolean {
  return Boolean(process.stderr.isTTY) && process.env.TERM !== "dumb";
}

/** Redraws the terminal's last line. Whatever is printed next takes its place. */
export function showStatusLine(text: string): void {
  if (text === statusLine) return;
  statusLine = text;
  const line = clip(text, (process.stderr.columns || COLUMNS) - 1);
  process.stderr.write(ERASE_LINE + forTerminal(line, hasColour(process.stderr)));
}

function hasColour(stream: NodeJS.WriteStream): boolean {
  return Boolean(stream.isTTY) && !process.env.NO_COLOR && process.env.TERM !== "dumb";
}

function write(stream: NodeJS.WriteStream, text: string): void {
  showStatusLine("");
  if (text) stream.write(`${forTerminal(text.replace(/\n$/, ""), hasColour(stream))}\n`);
}

/** JSON leaves the upper control characters as they are, and some terminals obey them. */
function toJson(document: unknown): string {
  return JSON.stringify(document, null, 2).replace(
    /[\x7f-\x9f]/g,
    (character) => `\\u00${character.charCodeAt(0).toString(16)}`,
  );
}
