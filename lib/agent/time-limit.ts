/** A timer set for longer than about 24.8 days fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Counts down an attempt's time limit. It can be paused, and it can be longer than one timer allows. */
export class TimeLimit {
  private timer: NodeJS.Timeout | undefined;
  private deadline = Infinity;

  constructor(private readonly expire: () => void) {}

  start(leftMs: number): void {
    if (leftMs === Infinity) return;
    this.deadline = performance.now() + leftMs;
    this.timer =
      leftMs > LONGEST_TIMER_MS
        ? setTimeout(() => this.start(leftMs - LONGEST_TIMER_MS), LONGEST_TIMER_MS)
        : setTimeout(this.expire, Math.max(0, leftMs));
  }

  /** Stops the clock, and returns a function that starts it again. */
  pause(): () => void {
    clearTimeout(this.timer);
    const leftMs = this.deadline - performance.now();
    return () => this.start(leftMs);
  }
}
