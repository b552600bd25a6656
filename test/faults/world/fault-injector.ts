import type { Clock } from "./clock.js";
import type { Random } from "./random.js";

/** The faults that can hit a function's call to the table, to Step Functions or to Lambda. */
export const CALL_FAULTS = [
  "throttled call",
  "dropped call",
  "delayed call",
  "repeated call",
  "lost reply",
  "crash before a write",
  "crash after a write",
] as const;

/** The faults that can hit a whole invocation: a step, an event or an API request. */
export const INVOCATION_FAULTS = [
  "dropped invocation",
  "delayed invocation",
  "abandoned invocation",
  "duplicated invocation",
  "lost result",
] as const;

export const VIEW_FAULTS = ["stale view", "torn batch"] as const;

export type Fault = (typeof CALL_FAULTS | typeof INVOCATION_FAULTS | typeof VIEW_FAULTS)[number];

/** A fault, and how long it lasts if it is one that takes time. */
export interface InjectedFault {
  fault: Fault;
  ms: number;
}

/** What the simulation throws. Any other error out of a handler is a bug. */
export class InjectedError extends Error {}

export function isInjected(error: unknown): boolean {
  return error instanceof AggregateError ? error.errors.every(isInjected) : error instanceof InjectedError;
}

/** Longer than any function lives, so that some delays end in a timeout. */
const LONGEST_MS = 90_000;
const FOCUS_FACTOR = 10;

/** Decides which calls meet a fault: by chance in a seeded run, or by a script in a test of one race. */
export class FaultInjector {
  rates: Partial<Record<Fault, number>> = {};
  /** Calls that match meet faults far more often, so that rare steps get their share. */
  focus?: RegExp;
  /** Until then every call is throttled. */
  outageUntil = 0;
  private readonly scripted: (InjectedFault & { pattern: RegExp })[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly random: Random,
    private readonly met: (fault: Fault, what: string) => void,
  ) {}

  /** The next call whose description, as a trace shows it, matches the pattern meets the fault. */
  once(pattern: RegExp, fault: Fault, ms = 0): void {
    this.scripted.push({ pattern, fault, ms });
  }

  get unmetScripts(): string[] {
    return this.scripted.map(({ pattern }) => pattern.source);
  }

  inject(what: string, possible: readonly Fault[]): InjectedFault | undefined {
    const found = this.byScript(what, possible) ?? this.byChance(what, possible);
    if (found) this.met(found.fault, what);
    return found;
  }

  private byScript(what: string, possible: readonly Fault[]): InjectedFault | undefined {
    const at = this.scripted.findIndex(
      ({ pattern, fault }) => possible.includes(fault) && pattern.test(what),
    );
    return at < 0 ? undefined : this.scripted.splice(at, 1)[0];
  }

  private byChance(what: string, possible: readonly Fault[]): InjectedFault | undefined {
    if (this.clock.now() < this.outageUntil && possible.includes("throttled call")) {
      return { fault: "throttled call", ms: 0 };
    }
    let draw = this.random.next() / (this.focus?.test(what) ? FOCUS_FACTOR : 1);
    for (const fault of possible) {
      draw -= this.rates[fault] ?? 0;
      if (draw < 0) return { fault, ms: this.random.scale(20, LONGEST_MS) };
    }
    return undefined;
  }
}
