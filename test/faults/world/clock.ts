import { setImmediate } from "node:timers/promises";

interface Timer {
  at: number;
  order: number;
  fire(): void;
}

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const DAY = 24 * 60 * MINUTE;
export const EPOCH = Date.UTC(2030, 0, 1);

const isBefore = (a: Timer, b: Timer): boolean => a.at < b.at || (a.at === b.at && a.order < b.order);

/** The clock keeps virtual time. It holds a heap of timers, and fires them one at a time. */
export class Clock {
  private time = EPOCH;
  private made = 0;
  private readonly heap: Timer[] = [];

  readonly now = (): number => this.time;

  after(ms: number, fire: () => void): void {
    const timer = { at: this.time + Math.max(0, Math.ceil(ms)), order: this.made++, fire };
    let at = this.heap.length;
    for (; at > 0 && isBefore(timer, this.heap[(at - 1) >> 1]!); at = (at - 1) >> 1) {
      this.heap[at] = this.heap[(at - 1) >> 1]!;
    }
    this.heap[at] = timer;
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Fires timers in order. It asks `isDone` between timers, when no promise can make progress. */
  async runUntil(isDone: () => boolean): Promise<void> {
    for (let fired = 0; ; fired++) {
      // Signals and the test runner need a turn of the event loop now and then.
      if (fired % 10_000 === 0) await setImmediate();
      // A tick that is asked for from a promise comes once every other promise has got as far as it can.
      await Promise.resolve();
      await new Promise((resolve) => process.nextTick(resolve));
      if (isDone()) return;
      const timer = this.takeFirst();
      this.time = timer.at;
      timer.fire();
    }
  }

  private takeFirst(): Timer {
    const { heap } = this;
    const [first, last] = [heap[0], heap.pop()];
    if (!first || !last) throw new Error("Nothing is left that could happen");
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1]!, heap[child]!)) child++;
      if (isBefore(last, heap[child]!)) break;
      heap[at] = heap[child]!;
    }
    if (heap.length > 0) heap[at] = last;
    return first;
  }
}
