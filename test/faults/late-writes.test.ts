import { expect, it } from "vitest";
import { MINUTE, Scenario, SECOND } from "./scenario.js";

// These need so narrow a coincidence that a short seeded run seldom meets one.

it("books nothing on a node that left while the booking was on its way", () =>
  Scenario.run({}, async (scenario) => {
    const { faults, nodes } = scenario.world;
    faults.once(/dispatcher.* update <ledger>/, "delayed call", 10 * SECOND);
    await scenario.submit({});
    await scenario.until(() => faults.unmetScripts.length === 0);
    nodes[0]!.leave();
    await scenario.until(() => scenario.facts.ledgers.get("n1")?.down);
    nodes[0]!.cutOff(MINUTE);

    expect((await scenario.end()).causes).toEqual([["success"]]);
  }));

it("does not fail a retried task when its old outcome is written again", () =>
  Scenario.run(
    { behaviour: ({ number }) => (number === 1 ? { ms: SECOND, exitCode: 1 } : { ms: 2 * MINUTE }) },
    async (scenario) => {
      scenario.world.faults.once(/settle.* put <notice>/, "repeated call", 40 * SECOND);
      const job = await scenario.submit({});
      await scenario.until(() => scenario.facts.jobs.get(job)?.ended);
      await scenario.control("retry", job);

      expect(await scenario.end()).toMatchObject({ state: "succeeded", causes: [["exit", "success"]] });
    },
  ));
