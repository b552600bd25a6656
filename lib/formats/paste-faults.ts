import type { Problem } from "../model/errors.js";

const MAX_FAULTS = 5;
const ODD_SPACE = /[\u00A0\u2000-\u200A\u202F\u205F\u3000]/;

/** Text that is copied from a web page, a chat or a word processor brings these along, and they are hard to see. */
const FAULTS: [RegExp, string][] = [
  [/^(?:```|~~~)/, "is a Markdown code fence: keep only what is between the fences"],
  [/\u00A0/, "has a no-break space (U+00A0): replace it with a plain space"],
  [ODD_SPACE, "has a typographic space: replace it with a plain space"],
  [
    /[\u200B\u200E\u200F\u2060\uFEFF\u00AD]/,
    "has an invisible character, such as a zero-width space: delete it",
  ],
  [/(?<=^|[\s:[{,])[“”„‘’]/, "has a curly quote: replace it with a straight one"],
  [/[–—•−](?<=^\s*.)(?=\s)/, "starts with a typographic dash or a bullet: replace it with a hyphen"],
  [/(?<=\w)：/, "has a full-width colon: replace it with a plain colon and a space"],
];

/**
 * Returns the marks of pasting on the lines that `isSuspect` picks. Such characters are legal inside a value, so this
 * is used only to explain a file that has already been refused.
 */
export function pasteFaults(file: string, text: string, isSuspect: (line: number) => boolean): Problem[] {
  const problems: Problem[] = [];
  for (const [at, typed] of text.split("\n").entries()) {
    const [pattern, message] = (isSuspect(at + 1) && FAULTS.find(([one]) => one.test(typed))) || [];
    if (pattern)
      problems.push({
        file,
        line: at + 1,
        column: typed.search(pattern) + 1,
        message: `this line ${message}`,
      });
    if (problems.length === MAX_FAULTS) break;
  }
  return problems;
}

/** Returns a warning for a command that YAML accepts, but in which a shell would not see a space or a quote. */
export function pastedCommandWarning(command: string): string | undefined {
  const unquoted = command.replace(/"[^"]*"|'[^']*'/g, "");
  if (ODD_SPACE.test(unquoted))
    return "holds a no-break or typographic space, at which a shell does not split words";
  if (/(^|[\s=])[“‘]/.test(unquoted)) return "holds a curly quote, which a shell does not read as a quote";
  return undefined;
}
