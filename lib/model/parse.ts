import { distance } from "fastest-levenshtein";
import { z } from "zod";
import { describeProblem, InputError, type Path, type Problem, quote } from "./errors.js";
import { MAX_NAME_LENGTH, MAX_PROBLEMS } from "./input-limits.js";

/** Checks outside data against its schema, and reports all that is wrong with it at once. */
export function parseInput<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const problems = new Problems();
  const value = problems.parse(schema, input, []);
  problems.throwIfAny();
  return value as z.output<Schema>;
}

/** Gathers what is wrong with one input, so that all the problems are reported together, and none twice. */
export class Problems {
  private readonly found = new Map<string, Problem>();

  get list(): Problem[] {
    return [...this.found.values()];
  }

  add(path: Path, message: string): void {
    this.include({ path, message });
  }

  /** Runs a check that may throw an InputError, and keeps its problems. */
  attempt<Result>(check: () => Result): Result | undefined {
    try {
      return check();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      for (const problem of error.problems) this.include(problem);
      return undefined;
    }
  }

  parse<Schema extends z.ZodType>(schema: Schema, input: unknown, path: Path): z.output<Schema> | undefined {
    const result = schema.safeParse(input, { error: explain });
    for (const issue of result.error?.issues ?? []) this.addIssue(issue, path);
    return result.data;
  }

  /** Keeps the keys that are right even if others are not, so that the checks that follow can still be made. */
  parseKeys<Schema extends z.ZodObject>(
    schema: Schema,
    input: unknown,
    path: Path,
  ): Parsed<z.output<Schema>> {
    const { data, error } = schema.safeParse(input, { error: explain });
    if (!error) return { value: data, whole: true };
    for (const issue of error.issues) this.addIssue(issue, path);
    const wrong = new Set(error.issues.map((issue) => issue.path[0]));
    const right = Object.entries(isMapping(input) ? input : {})
      .filter(([key]) => Object.hasOwn(schema.shape, key) && !wrong.has(key))
      .map(([key, given]) => [key, z.parse(schema.shape[key], given)]);
    return { value: Object.fromEntries(right), whole: false };
  }

  throwIfAny(): void {
    if (this.found.size > 0) throw new InputError(this.list);
  }

  include(problem: Problem): void {
    const key = describeProblem(problem);
    if (this.found.size < MAX_PROBLEMS) this.found.set(key, problem);
    if (this.found.has(key)) return;
    throw new InputError([...this.list, { message: `stopped after ${MAX_PROBLEMS} problems` }]);
  }

  private addIssue(issue: z.core.$ZodIssue, parent: Path): void {
    const path = [...parent, ...(issue.path as Path)];
    if (issue.code === "unrecognized_keys") {
      const advice = issue.message.split("\n");
      for (const [at, key] of issue.keys.entries()) this.add([...path, key], advice[at] ?? issue.message);
      return;
    }
    // If only one form of a union has the value's own type, that form's issues say best what is wrong.
    const [meant, ...others] = issue.code === "invalid_union" ? issue.errors.filter(isOfRightType) : [];
    if (meant && others.length === 0) for (const inner of meant) this.addIssue(inner, path);
    else this.add(path, issue.message);
  }
}

interface Parsed<Value> {
  value: Partial<Value>;
  whole: boolean;
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Ends a sentence about an unknown name with the nearest known one, or else with the choices. */
export function suggest(unknown: string, known: readonly string[]): string {
  const bare = (name: string): string =>
    name
      .slice(0, MAX_NAME_LENGTH)
      .toLowerCase()
      .replace(/[\s_-]/g, "");
  const typed = bare(unknown);
  const gaps = known.map(bare).map((name) => {
    const shortened =
      typed.length > 2 && name.length > 2 && (name.startsWith(typed) || typed.startsWith(name));
    return Math.min(distance(typed, name), shortened ? 2 : Number.POSITIVE_INFINITY);
  });
  const least = gaps.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY);
  const nearest = known[gaps.indexOf(least)];
  if (nearest === undefined) return "there are none";
  const near = least < typed.length && least <= Math.max(2, typed.length / 3);
  if (near || known.length > 25) return `did you mean ${quote(nearest)}?`;
  return `the choices are ${known.join(", ")}`;
}

function describeValue(value: unknown): string {
  if (value === null || value === undefined) return "nothing";
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "keys and values";
  return typeof value === "string" ? quote(value) : String(value);
}

export function mustBe(accepted: string, input: unknown): string {
  return input === undefined
    ? `is required: ${accepted}`
    : `must be ${accepted}, not ${describeValue(input)}`;
}

function isOfRightType(issues: z.core.$ZodIssue[]): boolean {
  return !issues.some(
    ({ code, path }) => path.length === 0 && (code === "invalid_type" || code === "invalid_value"),
  );
}

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "keys and values",
  record: "keys and values",
};

export function oneOf(values: readonly unknown[]): string {
  return new Intl.ListFormat("en-GB", { type: "disjunction" }).format(values.map(String));
}

/** Says what is wrong in plain words. If it returns undefined, zod's own message is used. */
export function explain(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case "unrecognized_keys": {
      // zod reports all the unknown keys as one issue, so each key gets a line of the message.
      const known = issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : [];
      const keys = issue.keys.slice(0, MAX_PROBLEMS + 1);
      return keys.map((key) => `unknown key; ${suggest(key, known)}`).join("\n");
    }
    case "invalid_type":
      return mustBe(TYPE_NAMES[issue.expected] ?? issue.expected, issue.input);
    case "invalid_value":
      return mustBe(oneOf(issue.values), issue.input);
    case "too_small":
      if (issue.origin === "number")
        return mustBe(`${issue.inclusive ? "at least" : "above"} ${issue.minimum}`, issue.input);
      return issue.minimum === 1 ? "must not be empty" : undefined;
    case "too_big":
      if (issue.origin === "number")
        return mustBe(`${issue.inclusive ? "at most" : "below"} ${issue.maximum}`, issue.input);
      return `is over the limit of ${issue.maximum.toLocaleString("en-US")} ${issue.origin === "string" ? "characters" : "entries"}`;
    default:
      return undefined;
  }
}

export function unknownName(kind: string, name: string, known: string[]): string {
  return `there is no ${kind} ${quote(name)}; ${suggest(name, known)}`;
}
