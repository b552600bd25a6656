import type { SharedProcessList } from "./tracker.js";

interface Watch {
  sample(shared: SharedProcessList): Promise<void>;
  shortestMs: number;
  since: number;
  due: number;
}

/** The pause after a round is at least this many times its cost, which keeps sampling to a tenth of a core. */
const IDLE_FACTOR = 9;

/** Short at first, when a task may come and go within a second. */
function intervalMs(ageMs: number, shortestMs: number): number {
  return Math.max(shortestMs, Math.min(ageMs / 100, 500));
}

/** One timer that samples every attempt on the node. */
export class Sampler {
  private readonly watches = new Set<Watch>();
  private timer: NodeJS.Timeout | undefined;
  private idleUntil = 0;
  private sampling = false;

  /** Returns the way to stop watching. */
  watch(shortestMs: number, sample: Watch["sample"]): () => void {
    const now = performance.now();
    const watch = { sample, shortestMs, since: now, due: now + shortestMs };
    this.watches.add(watch);
    this.schedule();
    return () => {
      this.watches.delete(watch);
      this.schedule();
    };
  }

  private schedule(): void {
    clearTimeout(this.timer);
    if (this.sampling || this.watches.size === 0) return;
    const due = Math.max(this.idleUntil, Math.min(...[...this.watches].map((watch) => watch.due)));
    this.timer = setTimeout(() => this.sampleDue(), Math.max(0, due - performance.now()));
  }

  private async sampleDue(): Promise<void> {
    this.sampling = true;
    const now = performance.now();
    const before = process.cpuUsage();
    // Those that are nearly due come along, so that attempts fall into step and share rounds.
    const due = [...this.watches].filter((watch) => watch.due <= now + watch.shortestMs / 2);
    for (const watch of due) watch.due = now + intervalMs(now - watch.since, watch.shortestMs);
    const shared: SharedProcessList = {};
    // A sample that fails is made up for by the next.
    await Promise.allSettled(due.map((watch) => watch.sample(shared)));
    const { user, system } = process.cpuUsage(before);
    const costMs = Math.min((user + system) / 1000, performance.now() - now);
    this.idleUntil = performance.now() + costMs * IDLE_FACTOR;
    this.sampling = false;
    this.schedule();
  }
}
