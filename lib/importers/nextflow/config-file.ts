import { InputError } from "../../model/errors.js";
import type { Directive, Directives, ProcessBlock, Warn } from "./directives.js";
import { parseStatements, type Statement } from "./statements.js";
import { elements, type Token, tokenize } from "./tokens.js";

const LIMIT_PARAMETER = /^params\.(min|max)_(cpus|memory|time)$/;

/**
 * Returns the blocks of a `.config` file, lowest precedence first, and its limits under names such as `max.cpus`.
 * `profile` may list several profiles with commas between them, as Nextflow's `-profile` does.
 */
export function readNextflowConfig(
  text: string,
  file: string,
  profile: string | undefined,
  warn: Warn,
): { blocks: ProcessBlock[]; limits: Directives } {
  const everyProcess: ProcessBlock = { pattern: ".*", line: undefined, directives: new Map() };
  const named = new Map<string, ProcessBlock>();
  const limits: Directives = new Map();
  const chosen = profile?.split(",") ?? [];
  const profiles = new Set<string>();

  function assign(path: string, value: Token[], line: number, block: ProcessBlock): void {
    const [, end, resource] = LIMIT_PARAMETER.exec(path) ?? [];
    if (end) limits.set(`${end}.${resource}`, { value: constant(value), line });
    else if (path === "process.resourceLimits" && block === everyProcess && value[0]?.kind === "[") {
      for (const [key, , ...limit] of elements(value[0])) {
        limits.set(`max.${key?.text}`, { value: constant(limit), line: key?.line });
      }
    } else if (path.startsWith("process.")) {
      block.directives.set(path.slice("process.".length), { value: constant(value), line });
    } else warn(line, `${path} is not carried over`);
  }

  function visit(statement: Statement, scope: string, block: ProcessBlock): void {
    const { line } = statement;
    const descend = (body: Statement[], into: string, target = block): void => {
      for (const inner of body) visit(inner, into, target);
    };
    if (statement.kind === "assignment") assign(scope + statement.name, statement.value, line, block);
    else if (statement.kind === "code") warn(line, describeCode(statement.name));
    else if (statement.kind === "if") {
      warn(line, "this condition is not evaluated; what it guards is imported as if it were true");
      descend(statement.body, scope);
    } else if (statement.kind === "block") {
      const { name, body } = statement;
      if (scope === "profiles.") {
        profiles.add(name);
        if (chosen.includes(name)) descend(body, "");
        else warn(line, `the profile ${name} is left out; --profile ${name} imports it`);
      } else if (/^(process|params|profiles)\b/.test(scope + name)) descend(body, `${scope}${name}.`);
      else warn(line, `${name} is not carried over`);
    } else if (statement.kind === "withLabel") {
      warn(line, `withLabel: ${statement.pattern} is not carried over, since groups have no labels`);
    } else {
      const { pattern, body } = statement;
      const target = named.get(pattern) ?? { pattern, line, directives: new Map() };
      named.set(pattern, target);
      descend(body, "process.", target);
    }
  }

  for (const statement of parseStatements(tokenize(text, file), file)) visit(statement, "", everyProcess);

  const missing = chosen.find((name) => !profiles.has(name));
  if (missing !== undefined) {
    const message = `there is no profile "${missing}"; the file has ${[...profiles].join(", ") || "none"}`;
    throw new InputError([{ message, file }]);
  }
  return { blocks: [...(everyProcess.directives.size > 0 ? [everyProcess] : []), ...named.values()], limits };
}

function describeCode(name: string): string {
  if (name === "includeConfig") return "includeConfig is not followed; import that file too";
  if (name === "else") return "this else branch is left out";
  return `the statement that starts with "${name}" is Groovy, which is not run`;
}

function constant(tokens: Token[]): Directive["value"] {
  const [only, more] = tokens;
  if (!only || more) return undefined;
  if (only.kind === "word") return /^[\d.]/.test(only.text) ? only.text : undefined;
  if (only.kind === "string") return /\$[{\w]/.test(only.text) ? undefined : only.text;
  if (only.kind !== "[") return undefined;
  const list = elements(only).map(constant);
  return list.every((element) => typeof element === "string") ? list : undefined;
}
