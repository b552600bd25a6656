import { describe, expect, it } from "vitest";
import { HOLD_AFTER_MS } from "../../lib/policy/dispatch/aging.js";
import { MINUTE, Scenario, SECOND } from "./scenario.js";
import { submit } from "./users.js";
import { MACHINE_ARNS } from "./world/stack.js";

const LATE_MS = 3 * SECOND;
const job = (group: object, more: object = {}) => ({
  groups: [{ name: "work", command: "work", ...group }],
  ...more,
});

// No sweeper runs here, so only a timer can wake the dispatcher.
describe("without the sweeper, the dispatcher", () => {
  it("moves a task to another cluster when startWithin has passed", () => {
    const clusters = ["local", "annex"].map((name) => ({ name, backend: { type: "agents" } }));
    return Scenario.run({ nodes: [], sweepMs: 0, config: { clusters } }, async (scenario) => {
      const { world } = scenario;
      const criteria = [{ name: "local" }, { name: "annex" }];
      world.addNode("annex", 1, 2048);
      world.addNode("local", 1, 2048);
      await world.clock.sleep(SECOND);
      world.behaviourOf = () => ({ ms: 5 * MINUTE });
      await submit(scenario.facts, "bob", "first", job({ placement: { criteria: criteria.slice(0, 1) } }));
      await scenario.untilRunning(1);
      const began = world.clock.now();
      await scenario.submit({ placement: { criteria, startWithin: "20s" } });

      await scenario.until(() => scenario.facts.bookedTasks().size === 2);
      expect(world.clock.now() - began).toBeGreaterThan(20 * SECOND);
      expect(world.clock.now() - began).toBeLessThan(20 * SECOND + LATE_MS);
    });
  });

  it("sets no more timers for a task that has tried every cluster", () => {
    const clusters = ["local", "annex"].map((name) => ({ name, backend: { type: "agents" } }));
    return Scenario.run({ nodes: [], sweepMs: 0, config: { clusters } }, async (scenario) => {
      const { world } = scenario;
      await scenario.submit({
        placement: { criteria: clusters.map(({ name }) => ({ name })), startWithin: "10s" },
      });
      await world.clock.sleep(10 * MINUTE);

      const executions = [...world.stepFunctions.executions.values()];
      expect(executions.filter(({ machineArn }) => machineArn === MACHINE_ARNS.timer)).toHaveLength(2);
      for (const { name } of clusters) world.addNode(name, 1, 2048);
    });
  });

  it("preempts as soon as the victim has had its minRuntime", () => {
    const classes = [
      { name: "normal", policy: "FAIR_SHARE", tier: 10, default: true },
      { name: "urgent", policy: "FIXED_SHARE", tier: 5 },
    ];
    const config = { classes, preemption: { enabled: true, minRuntime: "40s" } };
    return Scenario.run(
      { nodes: [1], sweepMs: 0, config, behaviour: () => ({ ms: 5 * MINUTE }) },
      async (scenario) => {
        const { world, facts } = scenario;
        await scenario.submit({});
        await scenario.untilRunning(1);
        const [{ startedAt }] = facts.live();
        await submit(facts, "bob", "urgent", job({}, { class: "urgent" }));

        await scenario.until(() => [...facts.ledgers.values()].some(({ bookings }) => bookings[0]?.stop));
        expect(world.clock.now() - startedAt).toBeGreaterThanOrEqual(40 * SECOND);
        expect(world.clock.now() - startedAt).toBeLessThan(40 * SECOND + LATE_MS);
      },
    );
  });

  it("starts a task on held capacity once it has waited long enough to go first", () =>
    Scenario.run({ nodes: [4], sweepMs: 0, behaviour: () => ({ ms: 5 * MINUTE }) }, async (scenario) => {
      const { world, facts } = scenario;
      await scenario.submit({ resources: { cpus: 2, time: "10m" } });
      await scenario.untilRunning(1);
      await submit(facts, "bob", "wide", job({ resources: { cpus: 4, time: "10m" } }));
      await world.clock.sleep(2 * HOLD_AFTER_MS);
      // A task counts as big only beside a smaller one.
      await submit(facts, "ada", "small", job({}));
      const began = world.clock.now();
      await submit(facts, "eve", "half", job({ resources: { cpus: 2 } }));

      await scenario.until(() => facts.bookedTasks().size === 2);
      expect(world.clock.now() - began).toBeGreaterThan(HOLD_AFTER_MS);
      expect(world.clock.now() - began).toBeLessThan(HOLD_AFTER_MS + LATE_MS);
    }));
});
