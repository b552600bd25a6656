import { expect } from "vitest";
import type { Assignment } from "../../lib/model/agent-protocol.js";
import { checkEverythingEnds } from "./invariants/ending.js";
import type { Facts } from "./invariants/facts.js";
import { inspect } from "./simulation.js";
import { expectOk } from "./users.js";
import { MINUTE, SECOND } from "./world/clock.js";
import type { ProcessBehaviour } from "./world/process.js";
import { World } from "./world/world.js";

export { MINUTE, SECOND };

interface Setting {
  /** Each number is one node's cpus. */
  nodes?: number[];
  /** With 0, no sweeper runs. */
  sweepMs?: number;
  config?: object;
  /** With this, items and executions expire. */
  retentionDays?: number;
  behaviour?(attempt: { group: string; index: number; number: number }): ProcessBehaviour;
}

/** A scenario is a scripted run in the simulated world. Every invariant is checked as in a seeded run. */
export class Scenario {
  private constructor(
    readonly world: World,
    readonly facts: Facts,
  ) {}

  static run(
    { nodes = [2], sweepMs = 5000, config = {}, retentionDays, behaviour }: Setting,
    steps: (scenario: Scenario) => Promise<void>,
  ) {
    const world = new World(1, { trace: process.env.TRACE ? console.log : undefined, retentionDays });
    if (behaviour) world.behaviourOf = (assignment) => behaviour(attemptOf(assignment));
    return world.run(async () => {
      const scenario = new Scenario(world, await inspect(world, config));
      for (const cpus of nodes) world.addNode("local", cpus, cpus * 2048);
      if (sweepMs > 0) world.sweepEvery(sweepMs);
      await steps(scenario);
      await checkEverythingEnds(scenario.facts);
      expect(world.faults.unmetScripts).toEqual([]);
    });
  }

  async submit(...groups: object[]): Promise<string> {
    return expectOk(await this.world.requestUntilAnswered("ada", "submit", submissionOf(...groups))).id;
  }

  async control(action: "cancel" | "skip" | "retry", job: string): Promise<void> {
    expectOk(await this.world.requestUntilAnswered("ada", action, { job }));
  }

  async until(holds: () => unknown): Promise<void> {
    const { clock } = this.world;
    for (const deadline = clock.now() + 60 * MINUTE; !holds(); await clock.sleep(50)) {
      if (clock.now() > deadline) throw new Error(`It never came about that ${holds}`);
    }
  }

  untilRunning(count: number): Promise<void> {
    return this.until(() => this.facts.live().length === count);
  }

  /** Waits for everything to end, and returns the only job's report. */
  async end() {
    await checkEverythingEnds(this.facts);
    expect(this.facts.jobs.size).toBe(1);
    const [job] = this.facts.jobs.keys();
    const { tasks } = await this.world.look("tasks", { job });
    const causes = tasks.map(({ attempts }) => attempts.map(({ cause }) => cause));
    return { ...(await this.world.look("job", { job })), tasks, causes };
  }
}

export function submissionOf(...groups: object[]) {
  return {
    key: "key",
    document: { groups: groups.map((group) => ({ name: "work", command: "work", ...group })) },
  };
}

function attemptOf({ env }: Assignment) {
  return { group: env.DROVER_GROUP!, index: Number(env.DROVER_INDEX), number: Number(env.DROVER_ATTEMPT) };
}
