import { dirname, isAbsolute, join, resolve } from "node:path";
import { readTextSync } from "../../formats/text.js";
import { InputError, quote } from "../../model/errors.js";
import { MAX_DOCUMENT_BYTES } from "../../model/input-limits.js";
import type { Directive, Directives, Place, ProcessBlock, Warn } from "./directives.js";
import { compile } from "./expressions.js";
import { parseStatements, type Statement } from "./statements.js";
import { elements, type Token, tokenize } from "./tokens.js";
import { isTrue, Unreadable, type Value } from "./values.js";

const LIMIT_PARAMETER = /^params\.(min|max)_(cpus|memory|time)$/;
const MAX_INCLUDES = 100;

export interface NextflowConfig {
  /** They are in Nextflow's order of precedence, lowest first: every process, then labels, then names. */
  blocks: ProcessBlock[];
  /** They are keyed by names such as `max.cpus`. */
  limits: Directives;
  variables: Map<string, Value>;
}

/** This is where a statement stands. `prefix` is the dotted name of the blocks around it, as in `process.ext.`. */
interface Context {
  file: string;
  prefix: string;
  block: ProcessBlock;
}

/** Reads a `.config` file and the local files that it includes. `profile` may list several, as `-profile` does. */
export function readNextflowConfig(
  text: string,
  file: string,
  profile: string | undefined,
  warn: Warn,
): NextflowConfig {
  return new ConfigReader(file, profile?.split(",") ?? [], warn).read(text);
}

class ConfigReader {
  private readonly everyProcess: ProcessBlock = { directives: new Map() };
  private readonly selected = {
    withLabel: new Map<string, ProcessBlock>(),
    withName: new Map<string, ProcessBlock>(),
  };
  private readonly limits: Directives = new Map();
  private readonly variables = new Map<string, Value>();
  private readonly profilesFound = new Set<string>();
  private readonly openFiles: string[];
  private includes = 0;

  constructor(
    private readonly file: string,
    private readonly profiles: string[],
    private readonly warn: Warn,
  ) {
    this.openFiles = [resolve(file)];
    for (const name of ["projectDir", "baseDir"]) this.variables.set(name, resolve(dirname(file)));
  }

  read(text: string): NextflowConfig {
    const { file, everyProcess, selected, limits, variables } = this;
    this.visitAll(parseStatements(tokenize(text, file), file), { file, prefix: "", block: everyProcess });
    const missing = this.profiles.find((name) => !this.profilesFound.has(name));
    if (missing !== undefined) {
      const message = `there is no profile "${missing}"; the file has ${[...this.profilesFound].join(", ") || "none"}`;
      throw new InputError([{ message, file }]);
    }
    const general = everyProcess.directives.size > 0 ? [everyProcess] : [];
    return {
      blocks: [...general, ...selected.withLabel.values(), ...selected.withName.values()],
      limits,
      variables,
    };
  }

  private visitAll(statements: Statement[], context: Context): void {
    // This is the outcome of the latest chain of `if` and `else`, and is undefined if a condition could not be read.
    let isTaken: boolean | undefined;
    for (const statement of statements) {
      const place = { file: context.file, line: statement.line };
      if (statement.kind === "if") isTaken = this.enterIf(statement, context);
      else if (statement.kind !== "else") this.visit(statement, context);
      else if (isTaken === undefined) this.warn(place, "this else branch is left out");
      else if (!isTaken) {
        const [first, more] = statement.body;
        if (first?.kind === "if" && !more) isTaken = this.enterIf(first, context);
        else this.visitAll(statement.body, context);
      }
    }
  }

  /** Reads what an `if` guards, unless its condition is false. Returns the condition, if that can be evaluated. */
  private enterIf(
    { line, condition, body }: Statement & { kind: "if" },
    context: Context,
  ): boolean | undefined {
    const value = this.evaluate(condition);
    if (value === undefined) {
      const message = "this condition is not evaluated; what it guards is imported as if it were true";
      this.warn({ file: context.file, line }, message);
    }
    const holds = value === undefined ? undefined : isTrue(value);
    if (holds !== false) this.visitAll(body, context);
    return holds;
  }

  private visit(statement: Exclude<Statement, { kind: "if" | "else" }>, context: Context): void {
    const place = { file: context.file, line: statement.line };
    if (statement.kind === "assignment")
      this.assign(context.prefix + statement.name, statement.value, place, context.block);
    else if (statement.kind === "include") this.include(statement.path, place, context);
    else if (statement.kind === "block") this.enterBlock(statement.name, statement.body, place, context);
    else if (statement.kind === "code")
      this.warn(place, `the statement that starts with "${statement.name}" is Groovy, which is not run`);
    else {
      const { kind, pattern, body } = statement;
      const block = this.selected[kind].get(pattern) ?? {
        selector: { kind, pattern, place },
        directives: new Map(),
      };
      this.selected[kind].set(pattern, block);
      this.visitAll(body, { ...context, prefix: "process.", block });
    }
  }

  private enterBlock(name: string, body: Statement[], place: Place, context: Context): void {
    if (context.prefix === "profiles.") {
      this.profilesFound.add(name);
      if (this.profiles.includes(name)) this.visitAll(body, { ...context, prefix: "" });
      else this.warn(place, `the profile ${name} is left out; --profile ${name} imports it`);
    } else if (/^(process|params|profiles)\b/.test(context.prefix + name)) {
      this.visitAll(body, { ...context, prefix: `${context.prefix}${name}.` });
    } else this.warn(place, `${name} is not carried over`);
  }

  private assign(name: string, value: Token[], place: Place, block: ProcessBlock): void {
    // The limits may be a map, or a closure that gives one.
    const [map] = value
      .flatMap((token) => (token.kind === "{" ? token.inside : token))
      .filter(({ kind }) => kind !== "break");
    if (name === "process.resourceLimits" && block === this.everyProcess && map?.kind === "[") {
      for (const [key, , ...limit] of elements(map))
        this.limits.set(`max.${key?.text}`, directiveOf(limit, { ...place, line: key?.line }));
    } else if (name.startsWith("process.")) {
      block.directives.set(name.slice("process.".length), directiveOf(value, place));
    } else {
      const [, end, resource] = LIMIT_PARAMETER.exec(name) ?? [];
      if (end) this.limits.set(`${end}.${resource}`, directiveOf(value, place));
      else if (!name.startsWith("params.")) this.warn(place, `${name} is not carried over`);
      const known = this.evaluate(value);
      if (known === undefined) this.variables.delete(name);
      else this.variables.set(name, known);
    }
  }

  /** An included file that cannot be read is left out, so that the rest is still imported. */
  private include(path: Token[], place: Place, context: Context): void {
    let included: { file: string; statements: Statement[] };
    try {
      included = this.readIncluded(this.evaluate(path), place.file);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.warn(place, `includeConfig is not followed: ${error.message}`);
      return;
    }
    this.openFiles.push(resolve(included.file));
    this.visitAll(included.statements, { ...context, file: included.file });
    this.openFiles.pop();
  }

  private readIncluded(path: Value | undefined, from: string): { file: string; statements: Statement[] } {
    if (typeof path !== "string") throw new InputError("its path cannot be worked out here");
    if (/^\w+:\/\//.test(path)) throw new InputError(`${quote(path)} is not a local file`);
    const file = isAbsolute(path) ? path : join(dirname(from), path);
    if (this.openFiles.includes(resolve(file))) throw new InputError(`${file} includes itself`);
    if (++this.includes > MAX_INCLUDES) throw new InputError(`it is over the limit of ${MAX_INCLUDES} files`);
    return {
      file,
      statements: parseStatements(tokenize(readTextSync(file, MAX_DOCUMENT_BYTES), file), file),
    };
  }

  private evaluate(tokens: Token[]): Value | undefined {
    try {
      return compile(tokens)((name) => this.variables.get(name));
    } catch (error) {
      if (error instanceof Unreadable) return undefined;
      throw error;
    }
  }
}

function directiveOf(expression: Token[], place: Place): Directive {
  const literal = literalOf(expression);
  return literal === undefined ? { place, expression } : { place, literal };
}

function literalOf([only, more]: Token[]): string | string[] | undefined {
  if (!only || more) return undefined;
  if (only.kind === "word") return /^[\d.]/.test(only.text) ? only.text : undefined;
  if (only.kind === "string") return only.inside.length === 0 ? only.text : undefined;
  if (only.kind !== "[") return undefined;
  const list = elements(only).map(literalOf);
  return list.every((element) => typeof element === "string") ? list : undefined;
}
