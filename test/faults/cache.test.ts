import { expect, it } from "vitest";
import { MINUTE, Scenario, SECOND } from "./scenario.js";
import { expectOk } from "./users.js";

it("obeys a configuration whose first call died before it told the dispatcher", () =>
  Scenario.run({ nodes: [2], behaviour: () => ({ ms: 20 * SECOND }) }, async (scenario) => {
    const { world, facts } = scenario;
    await scenario.submit({ count: 4 });
    await scenario.untilRunning(2);
    await world.clock.sleep(2 * SECOND);
    world.faults.once(/api.* put <notice>/, "crash before a write");
    const document = { clusters: [{ name: "local", status: "OUT_OF_SERVICE", backend: { type: "agents" } }] };
    expectOk(await world.requestUntilAnswered("admin", "applyConfig", { document }));
    await world.clock.sleep(MINUTE);

    expect(facts.processes.size).toBe(2);
    expectOk(await world.requestUntilAnswered("admin", "applyConfig", { document: {} }));
  }));

it("does not take a job for lost if it is stored and started between two reads", () =>
  Scenario.run({ sweepMs: 0, behaviour: () => ({ ms: MINUTE }) }, async (scenario) => {
    const { world } = scenario;
    world.faults.once(/api.* put <job>/, "delayed call", 2 * SECOND);
    world.faults.once(/api.* getMany <job entry>/, "delayed call", 10 * SECOND);
    const submitted = scenario.submit({});
    await world.clock.sleep(SECOND);

    expect((await world.request("ada", "health", {}))?.body).toMatchObject({ isolatedJobs: [] });
    await submitted;
  }));
