import { describe, expect, it } from "vitest";
import { MINUTE, Scenario, SECOND } from "./scenario.js";
import { submit } from "./users.js";

async function submitMany({ facts }: Scenario, count: number, name: string, group: object = {}) {
  const ids = [];
  for (let at = 0; at < count; at++)
    ids.push(await submit(facts, "ada", `${name}${at}`, { groups: [{ name, command: "work", ...group }] }));
  return ids;
}

describe("a job in a backlog", () => {
  it("does not wait behind slightly larger jobs that are too large for the free node", () =>
    Scenario.run(
      { nodes: [], behaviour: ({ group }) => ({ ms: group === "large" ? 2 * MINUTE : SECOND }) },
      async (scenario) => {
        const { world, facts } = scenario;
        await submitMany(scenario, 7, "large", { resources: { memory: "16 GiB" } });
        const small = await submitMany(scenario, 3, "small", { resources: { memory: "14 GiB" } });
        await world.clock.sleep(5 * SECOND);
        world.addNode("local", 1, 16_384);
        world.addNode("local", 1, 15_600);
        await world.clock.sleep(MINUTE);

        expect(small.map((id) => facts.jobs.get(id)?.ended?.state)).toEqual(Array(3).fill("succeeded"));
      },
    ));

  it("keeps the age that it gained there", () =>
    Scenario.run({ nodes: [1], behaviour: () => ({ ms: 2 * MINUTE }) }, async (scenario) => {
      const { world } = scenario;
      await submitMany(scenario, 8, "work");
      // By now the jobs that were in view from the start have all been booked.
      await world.clock.sleep(11 * MINUTE);

      expect(world.tally.get("backlogged job")).toBeGreaterThan(0);
      expect((await world.look("health", {})).longestWaitSeconds).toBeGreaterThanOrEqual(11 * 60 - 1);
    }));
});
