import type { SharedProcessList } from "./tracker.js";

interface Watch {
  sample(shared: SharedProcessList): Promise<void>;
  shortestMs: number;
  since: number;
  due: number;
}

/** The pause after sampling is at least this many times its cost, which keeps sampling to a tenth of a core. */
const IDLE_FACTOR = 9;

/** Returns the time to the next sample. It is short at first, because a task may end within a second. */
function intervalMs(ageMs: number, shortestMs: number): number {
  return Math.max(shortestMs, Math.min(ageMs / 100, 500));
}

/** Samples the memory of every attempt on the node, from one timer. */
export class Sampler {
  private readonly watches = new Set<Watch>();
  private timer: NodeJS.Timeout | undefined;
  private idleUntil = 0;
  private sampling = false;

  /** Returns a function that stops the sampling. */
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
    // Attempts that are nearly due are included, so that attempts come to share one list of processes.
    const due = [...this.watches].filter((watch) => watch.due <= now + watch.shortestMs / 2);
    for (const watch of due) watch.due = now + intervalMs(now - watch.since, watch.shortestMs);
    const shared: SharedProcessList = {};
    // A failed sample does no harm, because the next one replaces it.
    await Promise.allSettled(due.map((watch) => watch.sample(shared)));
    const { user, system } = process.cpuUsage(before);
    const costMs = Math.min((user + system) / 1000, performance.now() - now);
    this.idleUntil = performance.now() + costMs * IDLE_FACTOR;
    this.sampling = false;
    this.schedule();
  }
}
