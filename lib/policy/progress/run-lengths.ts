import type { RunLengths } from "../../model/progress.js";

export function uniform<Value>(value: Value, length: number): RunLengths<Value> {
  return length > 0 ? [[value, length]] : [];
}

function append<Value>(runs: [Value, number][], value: Value, length: number): void {
  const last = runs.at(-1);
  if (last?.[0] === value) last[1] += length;
  else if (length > 0) runs.push([value, length]);
}

export function countOf<Value>(runs: RunLengths<Value>, ...values: Value[]): number {
  return runs.reduce((count, [value, length]) => count + (values.includes(value) ? length : 0), 0);
}

export function* indexesOf<Value>(runs: RunLengths<Value>, ...values: Value[]): Generator<number> {
  let start = 0;
  for (const [value, length] of runs) {
    if (values.includes(value)) for (let index = start; index < start + length; index++) yield index;
    start += length;
  }
}

const runEnds = new WeakMap<RunLengths<unknown>, number[]>();

export function valueAt<Value>(runs: RunLengths<Value>, index: number): Value {
  let ends = runEnds.get(runs);
  if (!ends) {
    let end = 0;
    ends = runs.map(([, length]) => {
      end += length;
      return end;
    });
    runEnds.set(runs, ends);
  }
  let [low, high] = [0, runs.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((ends[middle] ?? 0) > index) high = middle;
    else low = middle + 1;
  }
  const run = runs[low];
  if (!run) throw new RangeError(`there is no task ${index}`);
  return run[0];
}

/** Returns the same runs when nothing changes, as `withValues` does, so that callers can compare by identity. */
export function mapValues<Value>(
  runs: RunLengths<Value>,
  change: (value: Value) => Value,
): RunLengths<Value> {
  if (runs.every(([value]) => change(value) === value)) return runs;
  const mapped: [Value, number][] = [];
  for (const [value, length] of runs) append(mapped, change(value), length);
  return mapped;
}

export function withValues<Value>(
  runs: RunLengths<Value>,
  changes: Iterable<readonly [number, Value]>,
): RunLengths<Value> {
  const pending = [...new Map(changes)]
    .filter(([index, value]) => valueAt(runs, index) !== value)
    .sort(([a], [b]) => b - a);
  if (pending.length === 0) return runs;

  const changed: [Value, number][] = [];
  let at = 0;
  for (const [value, length] of runs) {
    const end = at + length;
    for (let change = pending.at(-1); change && change[0] < end; change = pending.at(-1)) {
      append(changed, value, change[0] - at);
      append(changed, change[1], 1);
      at = change[0] + 1;
      pending.pop();
    }
    append(changed, value, end - at);
    at = end;
  }
  return changed;
}

export function differences<Value>(before: RunLengths<Value>, after: RunLengths<Value>): number[] {
  if (before === after) return [];
  const indexes: number[] = [];
  const boundaries = new Set<number>();
  for (const runs of [before, after]) {
    let end = 0;
    for (const [, length] of runs) {
      end += length;
      boundaries.add(end);
    }
  }
  let start = 0;
  for (const end of [...boundaries].sort((a, b) => a - b)) {
    if (valueAt(before, start) !== valueAt(after, start)) {
      for (let index = start; index < end; index++) indexes.push(index);
    }
    start = end;
  }
  return indexes;
}
