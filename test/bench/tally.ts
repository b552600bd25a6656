/** A tally holds counts by name. A count that is absent is zero. */
export type Tally = Record<string, number>;

export function sum(...tallies: Tally[]): Tally {
  const total: Tally = {};
  for (const [name, count] of tallies.flatMap((tally) => Object.entries(tally)))
    total[name] = (total[name] ?? 0) + count;
  return total;
}

export function times(tally: Tally, factor: number): Tally {
  return Object.fromEntries(Object.entries(tally).map(([name, count]) => [name, count * factor]));
}

export function minus(after: Tally, before: Tally): Tally {
  return sum(after, times(before, -1));
}

/** Returns the counts that are named `kind:NAME`, by NAME. */
export function under(tally: Tally, kind: string): Tally {
  const entries = Object.entries(tally).filter(([name]) => name.startsWith(`${kind}:`));
  return Object.fromEntries(entries.map(([name, count]) => [name.slice(kind.length + 1), count]));
}

/**
 * Returns what a larger run used beyond a smaller one. Durations are too noisy to subtract, so each added invocation
 * takes the larger run's mean.
 */
export function addedBy(larger: Tally, smaller: Tally): Tally {
  const added = minus(larger, smaller);
  for (const [handler, invocations] of Object.entries(under(larger, "invocations"))) {
    const mean = (larger[`milliseconds:${handler}`] ?? 0) / (invocations || 1);
    added[`milliseconds:${handler}`] = mean * (added[`invocations:${handler}`] ?? 0);
  }
  return added;
}

export function totalOf(tally: Tally): number {
  return Object.values(tally).reduce((total, count) => total + count, 0);
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}
