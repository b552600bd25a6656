import { InputError } from "../../model/errors.js";
import type { Token } from "./tokens.js";

export type Statement = { line: number } & (
  | { kind: "assignment"; name: string; value: Token[] }
  | { kind: "block"; name: string; body: Statement[] }
  | { kind: "withName" | "withLabel"; pattern: string; body: Statement[] }
  | { kind: "include"; path: Token[] }
  | { kind: "if"; condition: Token[]; body: Statement[] }
  | { kind: "else"; body: Statement[] }
  | { kind: "code"; name: string }
);

/**
 * Parses the few kinds of statement that configure a process. Any other has the kind `code`, and the caller warns
 * about it.
 */
export function parseStatements(tokens: Token[], file: string): Statement[] {
  return splitStatements(tokens).map((statement) => parseStatement(statement, file));
}

/** Splits tokens into statements. A statement ends after its block, or at a line end that no operator continues. */
export function splitStatements(tokens: Token[]): [Token, ...Token[]][] {
  const statements: [Token, ...Token[]][] = [];
  let broken = false;
  for (const token of tokens) {
    if (token.kind === "break") {
      broken = true;
      continue;
    }
    const current = statements.at(-1);
    if (current && continues(current, token, broken)) current.push(token);
    else statements.push([token]);
    broken = false;
  }
  return statements;
}

function continues(statement: Token[], next: Token, afterBreak: boolean): boolean {
  const last = statement.at(-1);
  if (next.kind === "symbol") return true;
  if (next.kind === "word" && next.text === "else") return false;
  if (last?.kind === "{") return next.kind === "(" && !afterBreak;
  // `import a.*` ends in a symbol, and an `if` or `else` may have its one statement on the next line.
  if (statement[0]?.text === "import") return !afterBreak;
  const awaitsBody =
    last?.kind === "(" ? statement.at(-2)?.text === "if" : last?.kind === "word" && last.text === "else";
  return !afterBreak || last?.kind === "symbol" || next.kind === "{" || awaitsBody;
}

function parseStatement([first, ...rest]: [Token, ...Token[]], file: string): Statement {
  const { line, text: name } = first;
  const [second, third] = rest;
  const block = rest.at(-1)?.kind === "{" ? rest.at(-1) : undefined;
  const fail = (message: string): never => {
    throw new InputError([{ message, file, line }]);
  };
  if (first.kind === "symbol" && name !== "@") fail(`unexpected "${name}"`);

  if (name === "withName" || name === "withLabel") {
    const pattern = rest.slice(1, -1).map(({ text }) => text);
    if (second?.text !== ":" || !block || pattern.length === 0 || pattern.includes("=")) {
      return fail(`expected ${name}: NAME { ... }`);
    }
    return { kind: name, line, pattern: pattern.join(""), body: parseStatements(block.inside, file) };
  }
  // Older files select a process as `$name`, and a selector may also be quoted whole.
  const [, kind = "withName", pattern] = /^(?:\$|(withName|withLabel):\s*)(.+)$/.exec(name) ?? [];
  if (pattern && block && rest.length === 1) {
    const body = parseStatements(block.inside, file);
    return { kind: kind === "withLabel" ? kind : "withName", line, pattern, body };
  }
  if (name === "includeConfig") return { kind: "include", line, path: rest };
  if (name === "def" && second && third?.text === "=")
    return { kind: "assignment", line, name: second.text, value: rest.slice(2) };
  if (name === "else")
    return { kind: "else", line, body: parseStatements(second?.kind === "{" ? second.inside : rest, file) };
  if (name === "if") {
    const body = third?.kind === "{" ? third.inside : rest.slice(1);
    // An `if` straight after another has no bracket to limit how deep they go.
    if (second?.kind === "(" && third?.text !== "if")
      return { kind: "if", line, condition: second.inside, body: parseStatements(body, file) };
  }
  if (second?.kind === "{" && rest.length === 1) {
    return { kind: "block", line, name, body: parseStatements(second.inside, file) };
  }
  if (second?.kind === "symbol" && second.text === "=") {
    const value = rest.slice(1);
    if (value.length === 0 || (value[1]?.kind === "symbol" && value[1].text === "="))
      fail(`${name} has no value`);
    return { kind: "assignment", line, name, value };
  }
  return { kind: "code", line, name };
}
