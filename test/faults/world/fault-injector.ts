import type { Clock } from "./clock.js";
import type { Random } from "./random.js";

/** These faults can hit a function's call to a service. */
export const CALL_FAULTS = [
  "throttled call",
  "dropped call",
  "delayed call",
  "repeated call",
  "lost reply",
  "crash before a write",
  "crash after a write",
] as const;

/** These faults can hit a whole invocation, which is a step, an event or an API request. */
export const INVOCATION_FAULTS = [
  "dropped invocation",
  "delayed invocation",
  "abandoned invocation",
  "duplicated invocation",
  "lost result",
] as const;

export const VIEW_FAULTS = ["stale view", "torn batch"] as const;

export type Fault = (typeof CALL_FAULTS | typeof INVOCATION_FAULTS | typeof VIEW_FAULTS)[number];

export interface InjectedFault {
  fault: Fault;
  /** A fault that takes time lasts this long. */
  ms: number;
}

/** The simulation throws this, shaped as the SDK's errors are. Any other error out of a handler is a bug. */
export class InjectedError extends Error {
  readonly $metadata: { httpStatusCode?: number };

  constructor(fault: Fault) {
    super(fault);
    const isThrottled = fault === "throttled call";
    this.name = isThrottled ? "ThrottlingException" : "TimeoutError";
    this.$metadata = { httpStatusCode: isThrottled ? 400 : undefined };
  }
}

export function isInjected(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.every(isInjected);
  return error instanceof InjectedError || (error instanceof Error && isInjected(error.cause));
}

/** This is longer than any function lives, so that some delays end in a timeout. */
const LONGEST_MS = 90_000;
const FOCUS_FACTOR = 10;

/** Decides which calls meet a fault: by chance in a seeded run, or by a script in a test of one race. */
export class FaultInjector {
  rates: Partial<Record<Fault, number>> = {};
  /** Calls that match meet faults far more often, so that rare steps get their share. */
  focus?: RegExp;
  private readonly throttles: { pattern: RegExp; until: number }[] = [];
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

  /** Throttles every call that matches the pattern until that time. */
  throttle(pattern: RegExp, until: number): void {
    this.throttles.push({ pattern, until });
  }

  get throttledUntil(): number {
    return Math.max(0, ...this.throttles.map(({ until }) => until));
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
    const isThrottled = this.throttles.some(
      ({ pattern, until }) => this.clock.now() < until && pattern.test(what),
    );
    if (isThrottled && possible.includes("throttled call")) {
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
