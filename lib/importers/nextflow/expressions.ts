import { splitStatements } from "./statements.js";
import { elements, type Token } from "./tokens.js";
import { BUILTINS, bounded, isTrue, OPERATORS, propertyOf, Unreadable, type Value } from "./values.js";

/** Returns the value of a dotted name such as `task.attempt`, or `undefined` if it is not known. */
export type Scope = (name: string) => Value | undefined;
export type Expression = (scope: Scope) => Value;

/** These are Groovy's binary operators, from the loosest to the tightest. */
const PRECEDENCE = ["||", "&&", "== !=", "< <= > >= in !in as", ".. ..< <<", "+ -", "* / %", "**"].map(
  (level) => level.split(" "),
);
/** A call on one of these is a plain function, and has no receiver. */
const NAMESPACES = /^(Math|java\.lang\.Math|methods|Utils)\./;
/** A statement that starts with one of these waits or prints, and does not affect the closure's value. */
const SIDE_EFFECTS = /^(sleep|Thread\.sleep|println|log\.\w+)$/;
const MAX_TOKENS = 1000;

/**
 * Turns a directive's value, which may be a closure, into a function. No Groovy is run: this understands arithmetic,
 * comparisons, lists, conditions and local variables, and throws `Unreadable` at anything else.
 */
export function compile(tokens: Token[]): Expression {
  if (countTokens(tokens) > MAX_TOKENS) throw new Unreadable("is too long");
  const [only, more] = tokens;
  if (only?.kind !== "{" || more) return parseExpression(tokens);
  const body = parseBody(only.inside);
  return (outer) => {
    const locals = new Map<string, Value>();
    return body((name) => (locals.has(name) ? locals.get(name) : outer(name)), locals).value;
  };
}

function countTokens(tokens: Token[]): number {
  return tokens.reduce((count, { inside }) => count + 1 + countTokens(inside), 0);
}

/** A body's value is that of its last statement, or of the first `return` that it reaches. */
type Body = (scope: Scope, locals: Map<string, Value>) => { value: Value; returned?: boolean };

function parseBody(tokens: Token[]): Body {
  const pending = splitStatements(tokens);
  const statements: Body[] = [];
  for (let next = pending.shift(); next; next = pending.shift())
    statements.push(parseStatement(next, pending));
  return (scope, locals) => {
    let result: ReturnType<Body> = { value: null };
    for (const statement of statements) if (!result.returned) result = statement(scope, locals);
    return result;
  };
}

/** An `if` takes its `else` from the statements that follow it. */
function parseStatement(tokens: Token[], following: Token[][]): Body {
  const [first, second, ...rest] = tokens;
  const keyword = first?.kind === "word" ? first.text : "";
  if (first?.kind === "{" && !second) return parseBody(first.inside);
  if (SIDE_EFFECTS.test(keyword)) return () => ({ value: null });
  if (keyword === "if" && second?.kind === "(") {
    const condition = parseExpression(second.inside);
    const ifTrue = parseStatement(rest, []);
    const [, ...branch] = (following[0]?.[0]?.text === "else" && following.shift()) || [];
    const ifFalse = branch.length > 0 ? parseStatement(branch, following) : parseBody([]);
    return (scope, locals) => (isTrue(condition(scope)) ? ifTrue : ifFalse)(scope, locals);
  }
  // The name comes just before the `=`, whether or not `def` or a type comes before the name.
  const equals = tokens.findIndex(({ kind, text }) => kind === "symbol" && text === "=");
  const variable = tokens[equals - 1]?.text;
  const expression = parseExpression(tokens.slice(keyword === "return" ? 1 : equals + 1));
  return (scope, locals) => {
    const value = expression(scope);
    if (variable) locals.set(variable, value);
    return { value, returned: keyword === "return" };
  };
}

function parseExpression(tokens: Token[]): Expression {
  return new Parser(tokens.filter(({ kind }) => kind !== "break")).whole();
}

class Parser {
  private at = 0;

  constructor(private readonly tokens: Token[]) {}

  whole(): Expression {
    const expression = this.conditional();
    if (this.at < this.tokens.length) throw this.unexpected();
    return expression;
  }

  private conditional(): Expression {
    const condition = this.binary(0);
    if (this.take("?:")) {
      const fallback = this.conditional();
      return (scope) => {
        const value = condition(scope);
        return isTrue(value) ? value : fallback(scope);
      };
    }
    if (!this.take("?")) return condition;
    const ifTrue = this.conditional();
    if (!this.take(":")) throw this.unexpected();
    const ifFalse = this.conditional();
    return (scope) => (isTrue(condition(scope)) ? ifTrue : ifFalse)(scope);
  }

  private binary(level: number): Expression {
    const operators = PRECEDENCE[level];
    if (!operators) return this.unary();
    let left = this.binary(level + 1);
    for (let operator = this.take(...operators); operator; operator = this.take(...operators)) {
      left = operator === "as" ? call(this.word(), [left]) : combine(operator, left, this.binary(level + 1));
    }
    return left;
  }

  private unary(): Expression {
    if (this.take("-")) return combine("*", this.unary(), () => -1);
    if (this.take("!")) {
      const operand = this.unary();
      return (scope) => !isTrue(operand(scope));
    }
    let value = this.primary();
    while (this.take(".")) {
      const names = this.word().split(".");
      value = this.members(value, names);
    }
    const index = this.tokens[this.at];
    if (index?.kind !== "[") return value;
    this.at += 1;
    return call("getAt", [value, parseExpression(index.inside)]);
  }

  private primary(): Expression {
    this.take("new");
    const token = this.tokens[this.at];
    if (!token || token.kind === "symbol" || token.kind === "{") throw this.unexpected();
    this.at += 1;
    if (token.kind === "(") return parseExpression(token.inside);
    if (token.kind === "[") return listOrMap(elements(token));
    if (token.kind === "word") return this.name(token.text);
    if (token.inside.length === 0) return () => token.text;
    const parts = token.inside.map((part) => parseExpression([part]));
    return (scope) => bounded(parts.map((part) => String(part(scope))).join(""));
  }

  /** A word holds its dots, so it may be a number with a unit, a variable with properties, or a call. */
  private name(word: string): Expression {
    const [, digits, unit] = /^(\d[\d_]*(?:\.\d+)?(?:e\d+)?|\.\d+)[LlGgDdFf]?(?:\.(.+))?$/.exec(word) ?? [];
    if (digits) return this.members(() => Number(digits.replaceAll("_", "")), unit?.split(".") ?? []);
    if (word === "true" || word === "false" || word === "null") return () => JSON.parse(word);

    const name = word
      .replace(NAMESPACES, "")
      .replace(/^(?:nextflow\.util\.)?(MemoryUnit|Duration)(?:\.of)?$/, "$1");
    const callArguments = this.callArguments();
    if (!callArguments) return variable(name);
    const dot = name.lastIndexOf(".");
    return call(name, dot < 0 ? callArguments : [variable(name.slice(0, dot)), ...callArguments]);
  }

  /** Reads a chain of properties. If brackets follow, the last name is a method. */
  private members(receiver: Expression, names: string[]): Expression {
    const callArguments = names.length > 0 ? this.callArguments() : undefined;
    const properties = callArguments ? names.slice(0, -1) : names;
    const value: Expression = (scope) => properties.reduce(propertyOf, receiver(scope));
    return callArguments ? call(names.join("."), [value, ...callArguments]) : value;
  }

  private callArguments(): Expression[] | undefined {
    const token = this.tokens[this.at];
    if (token?.kind !== "(") return undefined;
    this.at += 1;
    return elements(token).map(parseExpression);
  }

  private word(): string {
    const token = this.tokens[this.at];
    if (token?.kind !== "word") throw this.unexpected();
    this.at += 1;
    return token.text;
  }

  private take(...texts: string[]): string | undefined {
    const token = this.tokens[this.at];
    if (!token || token.kind === "string" || !texts.includes(token.text)) return undefined;
    this.at += 1;
    return token.text;
  }

  private unexpected(): Unreadable {
    const token = this.tokens[this.at];
    return new Unreadable(token ? `uses "${token.text}"` : "is incomplete");
  }
}

function combine(operator: string, left: Expression, right: Expression): Expression {
  const apply = OPERATORS[operator];
  if (apply) return (scope) => apply(left(scope), right(scope));
  return operator === "&&"
    ? (scope) => isTrue(left(scope)) && isTrue(right(scope))
    : (scope) => isTrue(left(scope)) || isTrue(right(scope));
}

/** An unknown function is refused only if it is reached, so that it can lie in a branch that is never taken. */
function call(name: string, callArguments: Expression[]): Expression {
  const lastPart = name.split(".").at(-1) ?? "";
  return (scope) => {
    const builtin = BUILTINS.get(lastPart);
    if (!builtin) throw new Unreadable(`calls ${name}`);
    const [first = null, ...rest] = callArguments.map((argument) => argument(scope));
    return builtin(first, ...rest);
  };
}

/** The longest start of the name that the scope knows is the variable, and the rest are its properties. */
function variable(name: string): Expression {
  const parts = name.split(".");
  return (scope) => {
    for (let length = parts.length; length > 0; length--) {
      const value = scope(parts.slice(0, length).join("."));
      if (value !== undefined) return parts.slice(length).reduce(propertyOf, value);
    }
    throw new Unreadable(
      name.startsWith("params.") ? `needs ${name}, which is not set here` : `uses ${name}`,
    );
  };
}

function listOrMap(entries: Token[][]): Expression {
  if (entries[0]?.[1]?.text !== ":") {
    const values = entries.map(parseExpression);
    return (scope) => bounded(values.map((value) => value(scope)));
  }
  const pairs = entries.map(([key, , ...value]) => [key?.text ?? "", parseExpression(value)] as const);
  return (scope) => new Map(pairs.map(([key, value]) => [key, value(scope)]));
}
