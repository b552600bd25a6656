import { Command, InvalidArgumentError } from "commander";
import type { z } from "zod";

/** Every command takes these flags. They arrive among the command's own flags, wherever they were typed. */
export interface CommonFlags {
  json?: boolean;
  state: string;
  config?: string;
  stack?: string;
  endpoint?: string;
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
