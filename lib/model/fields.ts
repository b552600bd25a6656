import { z } from "zod";
import { MAX_NAME_LENGTH, MAX_PROBLEMS, MAX_VARIABLES } from "./input-limits.js";
import { explain, isMapping, mustBe } from "./parse.js";
import { describeUnclearMark, hasUnclearMark, mebibytes, parseNumber, plural, seconds } from "./units.js";

/** This file defines the kinds of value in job files and configurations. Each accepts the forms that people type. */
type Field<Output> = z.ZodType<Output, unknown>;

export function accepting(accepted: string): { error: (issue: { input?: unknown }) => string } {
  return { error: ({ input }) => mustBe(accepted, input) };
}

function asText(schema: z.ZodString): Field<string> {
  const safe = schema.refine(
    (value) => !value.includes("\0"),
    "holds a NUL byte, which no program can be given",
  );
  return z
    .preprocess(
      (value) => (typeof value === "number" || typeof value === "boolean" ? String(value) : value),
      safe,
    )
    .meta({ type: ["string", "number", "boolean"] });
}

export const text = asText(z.string());
export const word = asText(z.string().min(1).max(4096));
export const name = asText(z.string().min(1).max(MAX_NAME_LENGTH));

export function numeric(schema: z.ZodNumber): Field<number> {
  return z.preprocess((value, context) => {
    if (typeof value !== "string") return value;
    const number = parseNumber(value);
    if (number === undefined && hasUnclearMark(value)) context.addIssue(describeUnclearMark(value));
    return number ?? value;
  }, schema);
}

export function wholeNumber(min: number, max = 1_000_000_000): Field<number> {
  const range = `a whole number from ${min.toLocaleString("en-US")} to ${max.toLocaleString("en-US")}`;
  return numeric(z.int(accepting(range)).min(min).max(max));
}

export const positiveNumber = numeric(z.number(accepting("a number above 0")).positive());
export const cpus = numeric(
  z.number(accepting("a number from 0.001 to 1,000,000")).min(0.001).max(1_000_000),
);
export const memory = mebibytes.refine((size) => size > 0, "must be above 0");
export const duration = seconds.refine((time) => time > 0, "must be above 0");

export const flag: Field<boolean> = z.preprocess((value) => {
  if (typeof value !== "string") return value;
  return /^(true|yes|on)$/i.test(value) || (/^(false|no|off)$/i.test(value) ? false : value);
}, z.boolean());

/** Accepts a value in any letter case and with `_` or `-`, and returns it in its standard spelling. */
export function choice<const Values extends readonly [string, ...string[]]>(
  ...values: Values
): Field<Values[number]> {
  const fold = (value: string): string => value.toLowerCase().replaceAll("_", "-");
  return z.preprocess(
    (given) => (typeof given === "string" && values.find((value) => fold(value) === fold(given))) || given,
    z.enum(values),
  );
}

/**
 * Lists and variables check their own entries, because zod would go on through a million bad ones, and would leave
 * `__proto__` out of a record. This map gives the JSON Schema generator the schema of those entries.
 */
export const entrySchemas = new WeakMap<object, z.ZodType>();

function takesText(schema: z.ZodType): boolean {
  return schema === text || (schema instanceof z.ZodUnion && schema.options.includes(text));
}

/** Checks one entry of a collection, and files its issues under its key. */
function readEntry<Entry extends z.ZodType>(
  entry: Entry,
  given: unknown,
  key: string | number,
  context: z.RefinementCtx,
): z.output<Entry> {
  // Plain text skips zod, because nearly all of a large job is plain text, and each call costs microseconds.
  if (typeof given === "string" && !given.includes("\0") && takesText(entry)) return given as z.output<Entry>;
  const result = entry.safeParse(given);
  if (result.success) return result.data;
  for (const issue of entry.safeParse(given, { error: explain }).error?.issues ?? []) {
    context.addIssue({ ...issue, path: [key, ...issue.path] });
  }
  return z.NEVER;
}

export function listOf<Entry extends z.ZodType>(
  entry: Entry,
  { min = 0, max = 10_000 } = {},
): Field<z.output<Entry>[]> {
  const list = z.array(z.unknown()).min(min).max(max);
  entrySchemas.set(list, entry);
  return list.transform((entries, context) =>
    entries.map((given, at) =>
      context.issues.length > MAX_PROBLEMS ? z.NEVER : readEntry(entry, given, at, context),
    ),
  );
}

export const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

export function variableFault(variable: string): string | undefined {
  if (!VARIABLE_NAME.test(variable)) {
    return "a variable's name is letters, digits and underscores, and does not start with a digit";
  }
  return variable.startsWith("DROVER_") ? "names that start with DROVER_ are reserved" : undefined;
}

export function byVariable<Value extends z.ZodType>(value: Value): Field<Record<string, z.output<Value>>> {
  const variables = z.custom<Record<string, unknown>>(
    isMapping,
    accepting("variables and their values, as in { NAME: value }"),
  );
  entrySchemas.set(variables, value);
  return variables.transform((given, context) => {
    const names = Object.keys(given);
    if (names.length > MAX_VARIABLES) {
      context.addIssue(`is over the limit of ${plural(MAX_VARIABLES, "variable")}`);
      return z.NEVER;
    }
    // A spread makes every key an own property, so that assigning to `__proto__` is then safe.
    const read = { ...given };
    for (const variable of names) {
      const message = variableFault(variable);
      if (message) context.addIssue({ code: "custom", path: [variable], message });
      read[variable] = readEntry(value, given[variable], variable, context);
    }
    return read as Record<string, z.output<Value>>;
  });
}
