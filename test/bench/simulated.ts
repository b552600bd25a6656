import { expectOk } from "../faults/users.js";
import { Meter } from "../faults/world/meter.js";
import { World } from "../faults/world/world.js";
import { progress } from "./figures.js";
import type { Tally } from "./tally.js";

export const SWEEP_MS = 60_000;
export const CLUSTERS = ["lab", "annex"] as const;
export const FOR_EVER_MS = 365 * 86_400_000;

const STALL_MS = 30 * 60_000;
const PROGRESS_MS = 15_000;

type Cluster = (typeof CLUSTERS)[number];

/** Returns a group whose tasks each take about `ms` on that cluster. */
export function groupOn(cluster: Cluster, ms: number, more: object = {}): object {
  const placement = { criteria: [{ name: cluster }] };
  return { name: "work", command: "work", env: { MS: String(ms) }, placement, ...more };
}

/**
 * The real handlers and state machines run in the fault simulation's world, with no faults and no checks. Time
 * is virtual there, so a thousand nodes fit in one process.
 */
export class Simulated {
  readonly world = new World(1);
  private readonly submitted = new Map<string, string>();

  static use<Result>(work: (deployment: Simulated) => Promise<Result>): Promise<Result> {
    const deployment = new Simulated();
    const { world } = deployment;
    // Run times vary, since tasks that all end together would share their dispatcher cycles.
    world.behaviourOf = ({ env }) => ({ ms: Number(env.MS) * (0.5 + world.random.next()) });
    return world.run(async () => {
      const document = { clusters: CLUSTERS.map((name) => ({ name, backend: { type: "agents" } })) };
      expectOk(await world.requestUntilAnswered("root", "applyConfig", { document }));
      world.sweepEvery(SWEEP_MS);
      return work(deployment);
    });
  }

  /** Starts agents at scattered moments, and waits until they call at their steady pace. */
  async addNodes(cluster: Cluster, count: number, slots: number): Promise<void> {
    const { world } = this;
    for (let left = count; left > 0; left--)
      world.clock.after(world.random.between(0, 20_000), () => world.addNode(cluster, slots, slots * 4096));
    await world.clock.sleep(SWEEP_MS);
  }

  /** Returns the ARN of the job's execution. */
  async submit(user: string, groups: object[]): Promise<string> {
    const submission = { document: { groups }, key: `key-${this.world.random.next()}` };
    const reply = await this.world.requestUntilAnswered(user, "submit", submission);
    const { id, executionArn } = expectOk(reply) as { id: string; executionArn: string };
    this.submitted.set(executionArn, id);
    return executionArn;
  }

  /** Submits one-task jobs in a few loops at once, as a workflow engine does. */
  async submitMany(user: string, count: number, group: object): Promise<string[]> {
    const jobs: string[] = [];
    let left = count;
    const loop = async () => {
      while (left-- > 0) jobs.push(await this.submit(user, [group]));
    };
    const loops = Promise.all(Array.from({ length: 10 }, loop));
    await Promise.all([loops, this.until("jobs submitted", () => jobs.length, count)]);
    return jobs;
  }

  /** Waits for the jobs to end. A figure counts only if they all succeeded. */
  async finish(jobs: string[]): Promise<void> {
    const { published } = this.world;
    const ended = () => jobs.filter((job) => published.has(job)).length;
    await this.until("jobs ended", ended, jobs.length);
    const failed = jobs.find((job) => published.get(job) !== "succeeded");
    if (failed) throw new Error(`Job ${this.submitted.get(failed)} has ${published.get(failed)}.`);
  }

  /** Lets time pass until `count` reaches the goal. It throws if no task starts for half an hour. */
  async until(what: string, count: () => number, goal: number): Promise<void> {
    const { world } = this;
    let [starts, movedAt, toldAt] = [world.starts, world.clock.now(), performance.now()];
    for (let before = count(); count() < goal; await world.clock.sleep(250)) {
      if (world.starts > starts || count() > before)
        [starts, before, movedAt] = [world.starts, count(), world.clock.now()];
      if (world.clock.now() - movedAt > STALL_MS)
        throw new Error(`It stalled at ${count()} of ${goal} ${what}.`);
      if (performance.now() - toldAt < PROGRESS_MS) continue;
      toldAt = performance.now();
      progress(`  ${count()} of ${goal} ${what}; ${world.starts} tasks started`);
    }
  }

  /** Returns all that the handlers use while `work` goes on, whatever it is for. */
  async measure(work: () => Promise<unknown>): Promise<{ used: Tally; meter: Meter; seconds: number }> {
    const { world } = this;
    const [meter, began] = [new Meter(), world.clock.now()];
    world.meter = meter;
    await work();
    world.meter = undefined;
    return { used: meter.byHandler, meter, seconds: (world.clock.now() - began) / 1000 };
  }
}
