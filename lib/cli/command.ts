import { Command, InvalidArgumentError } from "commander";
import type { z } from "zod";
import { InputError } from "../model/errors.js";
import { parseSeconds } from "../model/units.js";

/** Every command takes these flags. They arrive among the command's own flags, wherever they were typed. */
export interface CommonFlags {
  json?: boolean;
  state: string;
  config?: string;
  stack?: string;
  endpoint?: string;
}

export const DEFAULT_STATE = ".drover";

/** Variables stand in for the flags that name a scheduler. If one of those flags is typed, no deployment is implied. */
export function withPlaceFromEnvironment(typed: Partial<CommonFlags>): CommonFlags {
  const { DROVER_STATE, DROVER_STACK, DROVER_ENDPOINT } = process.env;
  const state = typed.state ?? (DROVER_STATE || DEFAULT_STATE);
  if ((typed.state ?? typed.stack ?? typed.endpoint) !== undefined) return { ...typed, state };
  if (DROVER_STACK && DROVER_ENDPOINT)
    throw new InputError("DROVER_STACK and DROVER_ENDPOINT are both set: unset one");
  return { ...typed, state, stack: DROVER_STACK || undefined, endpoint: DROVER_ENDPOINT || undefined };
}

export const EXIT = { done: 0, jobFailed: 1, badInput: 2, unreachable: 3 } as const;

/** Returns a command whose help ends with examples. To fail, its action throws or sets `process.exitCode`. */
export function command(name: string, summary: string, ...examples: [string, ...string[]]): Command {
  const heading = examples.length > 1 ? "Examples:" : "Example:";
  return new Command(name)
    .description(summary)
    .addHelpText("after", ["", heading, ...examples.map((example) => `  ${example}`)].join("\n"));
}

/** Reads a flag's text with a schema, such as `mebibytes` or `seconds`. */
export function parsedBy<Value>(schema: z.ZodType<Value>): (text: string) => Value {
  return (text) => {
    const result = schema.safeParse(text);
    if (result.success) return result.data;
    throw new InvalidArgumentError(result.error.issues.map(({ message }) => message).join("; "));
  };
}

/** Checks a flag's text and keeps it as typed, for the API to read. */
export function checkedBy(schema: z.ZodType): (text: string) => string {
  return (text) => {
    parsedBy(schema)(text);
    return text;
  };
}

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range = most < Number.MAX_SAFE_INTEGER ? `from ${least} to ${most}` : `of ${least} or more`;
    throw new InvalidArgumentError(`Give a whole number ${range}.`);
  };
}

export function positiveNumber(text: string): number {
  if (Number.isFinite(Number(text)) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give a number above 0.");
}

export const TIME_HELP = "a date such as 2027-01-05, or a time ago such as 7d";

/** Reads a duration as that long ago, and a date without a zone in the local one. It returns the time in ISO form. */
export function pointInTime(text: string): string {
  const ago = parseSeconds(text);
  if (ago !== undefined) return new Date(Math.max(0, Date.now() - ago * 1000)).toISOString();
  const [, day = "", time = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[T ](\d.+))?$/.exec(text.trim()) ?? [];
  const date = new Date(`${day}T${time}`);
  // JavaScript would take the 30th of February for a day in March.
  if (!Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day)) return date.toISOString();
  throw new InvalidArgumentError(`Give ${TIME_HELP}.`);
}
