// `drover exec` never pastes an item into a command. Each `{}` becomes a reference to the variable that holds it.
import { InputError } from "../model/errors.js";
import { evaluatesItem, readsCodeFromInput, scriptIn } from "./shell-evaluation.js";
import { type Placeholder, type Quoting, readShellCommand } from "./shell-syntax.js";

const ITEM = `\${DROVER_ITEM}`;
const REQUIRED_ITEM = `\${DROVER_ITEM?}`;

export interface ItemCommand {
  command: string;
  usesItem: boolean;
  /** It is true if the item's value is parsed once more, so that only a plain word is safe. */
  isParsedAgain: boolean;
}

/** `reference` is how the shell that runs the command reads the item. */
function rewrite(command: string, reference: string): { edits: Map<number, string>; isParsedAgain: boolean } {
  const { commands, placeholders } = readShellCommand(command);
  const edits = new Map(placeholders.map(({ at, quoting }) => [at, expansionIn(quoting, reference)]));
  let isParsedAgain = placeholders.some(({ isArithmetic }) => isArithmetic);
  for (const words of commands) {
    isParsedAgain ||= evaluatesItem(words) || (edits.size > 0 && readsCodeFromInput(words));

    // The script of `sh -c` gets the reference as text, so that the inner shell expands it. That fails if a program
    // such as sudo has dropped the variable, because an empty item could do harm.
    const script = scriptIn(words);
    if (!script) continue;
    const inner = rewrite(script.text, REQUIRED_ITEM);
    isParsedAgain ||= inner.isParsedAgain || script.substituted.length > 0;
    for (const placeholder of script.placeholders)
      edits.set(placeholder.at, literalIn(placeholder, inner.edits.get(placeholder.inWord) ?? "{}"));
  }
  return { edits, isParsedAgain };
}

/** Replaces each `{}` with the item, quoted as its place needs, so that the item is always one piece of text. */
export function withItemVariable(command: string): ItemCommand {
  const { edits, isParsedAgain } = rewrite(command, ITEM);
  const rewritten = command.replace(/\{\}/g, (braces, at: number) => edits.get(at) ?? braces);
  return { command: rewritten, usesItem: edits.size > 0, isParsedAgain };
}

/** Returns whether a shell reads the item as the same single word, however often it is parsed. */
export function isPlainWord(item: string): boolean {
  return /^[\p{L}\p{N}_@%+:,./-]+$/u.test(item);
}

function expansionIn(quoting: Quoting, reference: string): string {
  switch (quoting) {
    case "none":
      return `"${reference}"`;
    case "double":
      return reference;
    case "single":
      return `'"${reference}"'`;
    case "ansi":
      return `'"${reference}"$'`;
    case "literal":
      throw new InputError(
        "{} cannot stand in a here-document that is quoted: leave out the quotes after <<",
      );
  }
}

function literalIn({ quoting }: Placeholder, text: string): string {
  if (quoting === "single") return text.replaceAll("'", `'\\''`);
  const special = quoting === "double" ? /[$`"\\]/g : quoting === "ansi" ? /['\\]/g : /\W/g;
  return text.replace(special, "\\$&");
}
