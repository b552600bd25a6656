import { InputError } from "../../model/errors.js";

/** A token is a piece of Groovy. The tokens between a pair of brackets are `inside` the opening bracket's token. */
export interface Token {
  kind: "word" | "string" | "symbol" | "break" | "(" | "[" | "{";
  text: string;
  line: number;
  inside: Token[];
}

const MAX_NESTING = 100;
const BLANK = /[^\S\n]+|\\\n|\/\/.*|#!.*|\/\*[\s\S]*?\*\//y;
/** A word includes its dots, so that `ext.args`, `1.5.GB` and `.25.GB` are each one word. */
const WORD = /(?:\.(?=\d))?[\p{L}\p{N}_$]+(?:\??\.[\p{L}\p{N}_$]+)*/uy;
const INTERPOLATED_NAME = /[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*/y;
const OPERATOR = /\.\.<?|\*\*|==~?|=~|[!<>]=|<<|&&|\|\||\?:|!in\b/y;
const SLASHY_STRING = /\/(?:\\.|[^/\\\n])+\//y;
const QUOTE = /'''|"""|'|"/y;
const PAIRS = { "(": ")", "[": "]", "{": "}" } as const;

/** Splits Groovy into nested tokens. It checks that brackets, strings and comments close, and nothing more. */
export function tokenize(source: string, file: string): Token[] {
  const text = source.replace(/\r\n?/g, "\n");
  let at = 0;
  let line = 1;

  function fail(message: string, where = line): never {
    throw new InputError([{ message, file, line: where }]);
  }

  function take(pattern: RegExp): string | undefined {
    pattern.lastIndex = at;
    const found = pattern.exec(text)?.[0];
    at += found?.length ?? 0;
    line += (found?.split("\n").length ?? 1) - 1;
    return found;
  }

  function takeCharacter(): string {
    const character = text.charAt(at++);
    if (character === "\n") line++;
    return character;
  }

  /** A string with interpolations has its parts `inside`: plain strings, names and bracketed expressions. */
  function takeString(quote: string, depth: number): Omit<Token, "line"> {
    const opened = line;
    const parts: Token[] = [];
    let value = "";
    while (!text.startsWith(quote, at)) {
      const character = takeCharacter();
      if (character === "" || (character === "\n" && quote.length === 1))
        fail("this string is never closed", opened);
      const interpolated = character === "$" && quote.startsWith('"') && takeInterpolation(depth);
      if (interpolated) {
        parts.push({ kind: "string", text: value, line, inside: [] }, interpolated);
        value = "";
      } else value += character === "\\" ? takeCharacter() : character;
    }
    at += quote.length;
    if (parts.length === 0) return { kind: "string", text: value, inside: [] };
    parts.push({ kind: "string", text: value, line, inside: [] });
    return { kind: "string", text: parts.map((part) => part.text).join(""), inside: parts };
  }

  function takeInterpolation(depth: number): Token | undefined {
    if (take(/\{/y)) return { kind: "(", text: "(…)", line, inside: takeUntil("{", depth + 1) };
    const name = take(INTERPOLATED_NAME);
    return name ? { kind: "word", text: name, line, inside: [] } : undefined;
  }

  function takeToken(previous: Token | undefined, depth: number): Omit<Token, "line"> {
    const word = take(WORD);
    if (word) return { kind: "word", text: word.replaceAll("?", ""), inside: [] };
    const quote = take(QUOTE);
    if (quote) return takeString(quote, depth);
    const operator = take(OPERATOR);
    if (operator) return { kind: "symbol", text: operator, inside: [] };
    // After a value a slash divides; anywhere else it opens a string.
    const slashy = !previous || previous.kind === "symbol" ? take(SLASHY_STRING) : undefined;
    if (slashy) return { kind: "string", text: slashy.slice(1, -1), inside: [] };

    const character = takeCharacter();
    if (character === "(" || character === "[" || character === "{") {
      return { kind: character, text: character, inside: takeUntil(character, depth + 1) };
    }
    if (")]}".includes(character)) fail(`unexpected "${character}"`);
    return { kind: "\n;".includes(character) ? "break" : "symbol", text: character, inside: [] };
  }

  function takeUntil(opener: keyof typeof PAIRS | undefined, depth: number): Token[] {
    if (depth > MAX_NESTING) fail(`brackets are nested more than ${MAX_NESTING} deep`);
    const opened = line;
    const tokens: Token[] = [];
    while (at < text.length) {
      if (take(BLANK)) continue;
      if (text.startsWith("/*", at)) fail("this comment is never closed");
      if (opener && text[at] === PAIRS[opener]) {
        at++;
        return tokens;
      }
      tokens.push({ line, ...takeToken(tokens.at(-1), depth) });
    }
    return opener ? fail(`this "${opener}" is never closed`, opened) : tokens;
  }

  return takeUntil(undefined, 0);
}

/** Splits a list or a map at its commas. */
export function elements(list: Token): Token[][] {
  const parts: Token[][] = [[]];
  for (const token of list.inside) {
    if (token.kind === "symbol" && token.text === ",") parts.push([]);
    else if (token.kind !== "break") parts.at(-1)?.push(token);
  }
  return parts.filter(({ length }) => length > 0);
}
