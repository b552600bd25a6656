// Ranges are written as in render farms and in Slurm's arrays: `7`, `1-600`, or `1-600:10` for every tenth number.

import { InputError, quote } from "./errors.js";
import { MAX_ITEMS } from "./input-limits.js";
import { plural } from "./units.js";

interface Range {
  first: number;
  last: number;
  step: number;
  /** Numbers are padded with zeros to this many digits. */
  width: number;
}

const RANGE = /^(-?\d{1,15})(?:\s*-\s*(-?\d{1,15})(?:\s*:\s*([1-9]\d{0,14}))?)?$/;

function parseRange(text: string): Range | undefined {
  const [, first, last = first, step = "1"] = RANGE.exec(text) ?? [];
  if (first === undefined) return undefined;
  const padded = [first, last].map((end) => /^-?(0\d+)$/.exec(end ?? "")?.[1]?.length ?? 0);
  return { first: Number(first), last: Number(last), step: Number(step), width: Math.max(...padded) };
}

function partsOf(list: string): string[] {
  return list.split(",").map((part) => part.trim());
}

/** Returns the numbers of a comma-separated list of ranges in order, without repeats. A range may count down. */
export function expandRanges(list: string): string[] {
  const numbers = new Map<number, string>();
  let visited = 0;
  for (const part of partsOf(list)) {
    const range = parseRange(part);
    if (!range) throw new InputError(`${quote(part)} is not a number or a range, as in 7, 1-600 or 1-600:10`);
    const { first, last, step, width } = range;
    const count = Math.floor(Math.abs(last - first) / step) + 1;
    visited += count;
    // Repeats count towards a looser limit, so that a list of overlapping ranges cannot take long.
    if (count > MAX_ITEMS || visited > 2 * MAX_ITEMS)
      throw new InputError(`is over the limit of ${plural(MAX_ITEMS, "item")}`);
    for (let at = 0; at < count; at++) {
      const number = first + at * step * Math.sign(last - first);
      if (!numbers.has(number))
        numbers.set(number, (number < 0 ? "-" : "") + String(Math.abs(number)).padStart(width, "0"));
    }
  }
  return [...numbers.values()];
}

/**
 * Returns a test of whether a value is in a comma-separated list of values and ranges, such as `a.fq,200-220`.
 * Numbers are compared as numbers, so `7` selects the item `007`.
 */
export function itemSelector(list: string): (value: string) => boolean {
  const parts = partsOf(list);
  const texts = new Set([list, ...parts]);
  const ranges = parts.flatMap((part) => parseRange(part) ?? []);
  const holds = ({ first, last, step }: Range, number: number): boolean =>
    number >= Math.min(first, last) && number <= Math.max(first, last) && (number - first) % step === 0;
  return (value) =>
    texts.has(value) || (/^-?\d+$/.test(value) && ranges.some((range) => holds(range, Number(value))));
}
