import { StringDecoder } from "node:string_decoder";
import { stripVTControlCharacters } from "node:util";
import type { LogPage } from "../../model/report.js";
import { plural } from "../../model/units.js";

/** A report shows only the start of a line, so a longer one need not be kept whole. */
const MAX_LINE_CHARACTERS = 4096;
/** A display of several bars moves the cursor up by at most a screen. */
const LINES_KEPT = 200;
/**
 * These move the cursor: a newline, a carriage return, backspaces, and the escapes for "up" and "to a column". A
 * carriage return before a colon or a quote is kept, because it belongs to a word that an error message quotes.
 */
// biome-ignore lint/suspicious/noControlCharactersInRegex: it finds the controls with which progress bars redraw.
const CURSOR_MOVES = /(\n|\r(?![:'"’])|\x08+|\x1b\[\d{0,4}[AFG])/;

/** Keeps the last lines of a log as a terminal would show them, so that a progress bar takes only one line. */
export class OutputTail {
  private readonly decoder = new StringDecoder();
  private lines = [""];
  private row = 0;
  /** This is true after a return to the start of the line, when the next text replaces the line. */
  private isRedrawing = false;

  append({ cutBytes, data }: LogPage["pieces"][number]): void {
    if (cutBytes > 0) this.write(`\n[drover: ${plural(cutBytes, "byte")} cut here]\n`);
    this.write(this.decoder.write(Buffer.from(data, "base64")));
  }

  last(count: number): string[] {
    return this.lines.filter((line) => line.trim()).slice(-count);
  }

  private write(text: string): void {
    for (const [at, part] of text.split(CURSOR_MOVES).entries()) {
      if (at % 2 === 0) this.print(stripVTControlCharacters(part));
      else if (part === "\n") this.nextLine();
      else if (part.startsWith("\b")) this.lines[this.row] = this.line.slice(0, -part.length);
      else {
        if (/[AF]$/.test(part)) this.row = Math.max(0, this.row - (Number(part.slice(2, -1)) || 1));
        this.isRedrawing = true;
      }
    }
  }

  private get line(): string {
    return this.lines[this.row] ?? "";
  }

  private print(text: string): void {
    if (text === "") return;
    this.lines[this.row] = ((this.isRedrawing ? "" : this.line) + text).slice(0, MAX_LINE_CHARACTERS);
    this.isRedrawing = false;
  }

  private nextLine(): void {
    this.isRedrawing = true;
    if (this.row < this.lines.length - 1) {
      this.row++;
      return;
    }
    if (isSameBar(this.lines.at(-2) ?? "", this.line)) this.lines.splice(-2, 1);
    if (this.line.trim()) this.lines = [...this.lines.slice(-LINES_KEPT), ""];
    this.row = this.lines.length - 1;
  }
}

/** Many programs print each state of a progress bar on a new line when their output is not a terminal. */
function isSameBar(earlier: string, later: string): boolean {
  const letters = (line: string): string => line.replace(/\P{L}/gu, "");
  return /\d ?%/.test(earlier) && /\d ?%/.test(later) && letters(earlier) === letters(later);
}
