import { visible } from "../model/visible.js";

export { oneLine, visible } from "../model/visible.js";

/**
 * Styles travel through rendering as Unicode noncharacters, and become escapes only in `forTerminal`, after
 * every control character has been made visible. So no renderer can let a user's escapes through.
 */
const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;
export type Style = keyof typeof STYLES;

const RESET = 0xfdd0;
const MARKS = /[\ufdd0-\ufdef]/g;
const CODES = [0, ...Object.values(STYLES)];
const WIDE = /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60]/u;
const ZERO_WIDTH = /[\p{Mn}\u200b-\u200d\ufdd0-\ufdef]/u;

export const COLUMNS = 80;

export function paint(style: Style, text: string): string {
  return String.fromCharCode(RESET + CODES.indexOf(STYLES[style])) + text + String.fromCharCode(RESET);
}

export function forTerminal(text: string, colour: boolean): string {
  return visible(text).replace(MARKS, (mark) =>
    colour ? `\x1b[${CODES[mark.charCodeAt(0) - RESET] ?? 0}m` : "",
  );
}

export function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  let width = 0;
  for (const character of text) width += ZERO_WIDTH.test(character) ? 0 : WIDE.test(character) ? 2 : 1;
  return width;
}

/** Cuts a line to a width, keeping its styles balanced. */
export function clip(line: string, width: number): string {
  if (widthOf(line) <= width) return line;
  let kept = "";
  let used = 0;
  for (const character of line) {
    used += widthOf(character);
    if (used >= width) break;
    kept += character;
  }
  return `${kept}…${line.slice(kept.length).match(MARKS)?.join("") ?? ""}`;
}

/** Breaks text between words. The first line starts with `lead`, and the others line up after it. */
export function wrap(text: string, lead = "", width = COLUMNS): string {
  const available = width - widthOf(lead);
  const lines = visible(text)
    .split("\n")
    .flatMap((paragraph) => {
      const broken: string[] = [];
      for (const word of paragraph.split(" ")) {
        const last = broken.at(-1);
        if (last !== undefined && widthOf(last) + 1 + widthOf(word) <= available)
          broken.splice(-1, 1, `${last} ${word}`);
        else broken.push(word);
      }
      return broken;
    });
  return lead + lines.join(`\n${" ".repeat(widthOf(lead))}`);
}

/** Joins the blocks that are not empty, with an empty line between them. */
export function paragraphs(...blocks: (string | false | undefined)[]): string {
  return blocks.filter(Boolean).join("\n\n");
}

/** Joins the lines that are not empty. */
export function lines(...all: (string | false | undefined)[]): string {
  return all.filter(Boolean).join("\n");
}

/** Formats a time to the minute, in the local zone. */
export function localTime(iso: string): string {
  const date = new Date(iso);
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 16).replace("T", " ");
}
