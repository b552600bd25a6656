import { z } from "zod";
import { quote } from "./errors.js";

export const MIB = 1024 ** 2;

const NUMBER = String.raw`\d+(?:\.\d+)?|\.\d+`;
const SIZE = new RegExp(String.raw`^(${NUMBER})(?:\.|\s*)(?:([kmgtpe])i?b?|b)$`, "i");
const CLOCK = /^(\d+):([0-5]?\d):([0-5]?\d)$/;
const DURATION_PART = new RegExp(String.raw`(${NUMBER})(?:\.|\s*)([a-z]+)\s*`, "giy");

const MILLISECONDS_IN = new Map(
  (
    [
      [1, "ms milli millis millisecond milliseconds"],
      [1000, "s sec secs second seconds"],
      [60_000, "m min mins minute minutes"],
      [3_600_000, "h hr hrs hour hours"],
      [86_400_000, "d day days"],
    ] as const
  ).flatMap(([milliseconds, names]) => names.split(" ").map((name) => [name, milliseconds] as const)),
);

/** Sizes are 1024-based whatever the spelling, as in Nextflow and Slurm. */
export function parseBytes(text: string): number | undefined {
  const [, amount, prefix] = SIZE.exec(withDecimalPoints(text)) ?? [];
  if (amount === undefined) return undefined;
  const power = prefix ? "kmgtpe".indexOf(prefix.toLowerCase()) + 1 : 0;
  return Math.round(Number(amount) * 1024 ** power);
}

export function parseSeconds(text: string): number | undefined {
  const trimmed = withDecimalPoints(text);
  const clock = CLOCK.exec(trimmed);
  if (clock) return Number(clock[1]) * 3600 + Number(clock[2]) * 60 + Number(clock[3]);

  let milliseconds = 0;
  let consumed = 0;
  for (const [part, amount, unit = ""] of trimmed.matchAll(DURATION_PART)) {
    milliseconds += Number(amount) * (MILLISECONDS_IN.get(unit.toLowerCase()) ?? Number.NaN);
    consumed += part.length;
  }
  const whole = consumed > 0 && consumed === trimmed.length && Number.isFinite(milliseconds);
  return whole ? Math.round(milliseconds) / 1000 : undefined;
}

export type DecimalMark = "." | ",";

const EITHER_MARK = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;
const GROUPED_BY_COMMAS = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/;
const GROUPED_BY_POINTS = /^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$/;
const GROUPED_BY_SPACES = /^[+-]?[1-9]\d{0,2}([\s'’_]\d{3})+([.,]\d+)?$/;
const PLAIN = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

/** Returns true if the number's only mark could be either a decimal mark or a thousands separator, as in 1,500. */
export function hasUnclearMark(text: string): boolean {
  return EITHER_MARK.test(text);
}

/** Reads a number with either decimal mark. `1,500` is read only if the caller knows which mark is in use. */
export function parseNumber(text: string, mark?: DecimalMark): number | undefined {
  let digits = text.trim();
  if (hasUnclearMark(digits)) {
    if (mark === undefined && digits.includes(",")) return undefined;
    if (!digits.includes(mark ?? ".")) digits = digits.replace(/[.,]/, "");
  } else if (GROUPED_BY_COMMAS.test(digits)) digits = digits.replaceAll(",", "");
  else if (GROUPED_BY_POINTS.test(digits)) digits = digits.replaceAll(".", "");
  else if (GROUPED_BY_SPACES.test(digits)) digits = digits.replace(/[\s'’_]/g, "");
  digits = digits.replace(",", ".");
  return PLAIN.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : undefined;
}

export function describeUnclearMark(text: string): string {
  return `${text} is ambiguous: write ${text.replace(/[.,]/, "")} or ${Number(text.replace(",", "."))}`;
}

function withDecimalPoints(text: string): string {
  return text.trim().replace(/(?<![\d.,])\d+,\d+/g, (digits) => String(parseNumber(digits) ?? digits));
}

function quantity(
  kind: string,
  units: [string, string],
  parse: (text: string) => number | undefined,
): z.ZodType<number, string | number> {
  const examples = (amount: string): string => units.map((unit) => amount + unit).join(" or ");

  function fault(text: string): string {
    if (/^[\d.]{1,20}$/.test(text))
      return `the bare number ${text} is ambiguous: give a unit, as in ${examples(text)}`;
    const amount = /^\d+,\d+/.exec(text)?.[0];
    if (amount && hasUnclearMark(amount)) return describeUnclearMark(amount);
    return `${quote(text)} is not a ${kind}: write a number and a unit, as in ${examples("2")}`;
  }

  const error = `must be a ${kind}, as in ${examples("2")}`;
  return z.union([z.string(), z.number()], { error }).transform((input, context) => {
    const text = String(input).trim();
    const value = parse(text);
    if (value !== undefined && value <= Number.MAX_SAFE_INTEGER) return value;
    context.addIssue(value === undefined ? fault(text) : `${quote(text)} is too large a ${kind}`);
    return z.NEVER;
  });
}

/** Parses a size as people type it, and rounds it up to whole MiB. */
export const mebibytes = quantity("size", [" MB", " GB"], parseBytes).transform((bytes) =>
  Math.ceil(bytes / MIB),
);

/** Parses a duration as people type it, into seconds. */
export const seconds = quantity("duration", ["s", "h"], parseSeconds);

export function formatMiB(mebibytes: number): string {
  return mebibytes < 1024 ? `${Math.round(mebibytes)} MiB` : `${Number((mebibytes / 1024).toFixed(2))} GiB`;
}

export function formatSeconds(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 59.95) return `${Number(seconds.toFixed(1))}s`;
  const whole = Math.round(seconds);
  const parts = [
    [Math.floor(whole / 86_400), "d"],
    [Math.floor(whole / 3600) % 24, "h"],
    [Math.floor(whole / 60) % 60, "m"],
    [whole % 60, "s"],
  ] as const;
  const largest = parts.findIndex(([amount]) => amount > 0);
  return parts
    .slice(largest, largest + 2)
    .filter(([amount]) => amount > 0)
    .map((part) => part.join(""))
    .join(" ");
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}
