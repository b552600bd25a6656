import { describe, expect, it } from "vitest";
import { checkWaitsAreKept } from "./invariants/waits.js";
import { MINUTE, Scenario, SECOND, submissionOf } from "./scenario.js";
import { MACHINE_ARNS } from "./world/stack.js";

// Each of these once broke an invariant. They are scripted, since a seed's run changes with the code.

describe("a job's execution", () => {
  it("is not started a second time when a direct one is too new to be described", () =>
    Scenario.run({ behaviour: () => ({ ms: MINUTE }) }, async (scenario) => {
      const { faults, stepFunctions } = scenario.world;
      faults.once(/list .*Job/, "stale view", MINUTE);
      faults.once(/describe direct/, "stale view", MINUTE);
      stepFunctions.engine.start(MACHINE_ARNS.job, "direct", JSON.stringify(submissionOf({}).document));
      await scenario.untilRunning(1);

      expect(stepFunctions.running(MACHINE_ARNS.job)).toHaveLength(1);
      expect((await scenario.end()).state).toBe("succeeded");
    }));

  it("ends, though it starts only after the job has been reopened in another", () =>
    Scenario.run({ sweepMs: 10 * SECOND }, async (scenario) => {
      scenario.world.faults.once(/api.* StartExecution/, "delayed call", 25 * SECOND);
      const submitted = scenario.submit({});
      await scenario.until(() => scenario.facts.jobs.size > 0);
      const [job = ""] = scenario.facts.jobs.keys();
      await scenario.control("cancel", job);
      await scenario.control("retry", job);
      await submitted;

      expect((await scenario.end()).state).toBe("succeeded");
    }));
});

describe("a submission that died and is made again", () => {
  it("is not swept away with what the first one left", () =>
    Scenario.run({}, async (scenario) => {
      const { faults, clock } = scenario.world;
      faults.once(/put <job>/, "crash before a write");
      await scenario.world.request("ada", "submit", submissionOf({}));
      await clock.sleep(15 * MINUTE - 5 * SECOND);
      faults.once(/put <job>/, "delayed call", 20 * SECOND);
      await scenario.submit({});

      expect((await scenario.end()).state).toBe("succeeded");
    }));

  it("is not swept away by a sweep that had already decided to", () =>
    Scenario.run({ sweepMs: MINUTE, behaviour: () => ({ ms: 2 * MINUTE }) }, async (scenario) => {
      const { faults } = scenario.world;
      faults.once(/put <job>/, "crash before a write");
      faults.once(/sweeper.* delete <job entry>/, "delayed call", 20 * SECOND);
      await scenario.world.request("ada", "submit", submissionOf({}));
      await scenario.until(() => faults.unmetScripts.length === 0);
      await scenario.submit({});

      expect((await scenario.end()).state).toBe("succeeded");
    }));
});

describe("an agent's join that lands late", () => {
  it("marks nothing as lost that the agent has started since", () =>
    Scenario.run(
      { nodes: [], behaviour: () => ({ ms: MINUTE, lingersMs: 5 * SECOND }) },
      async (scenario) => {
        await scenario.submit({});
        await scenario.world.clock.sleep(SECOND);
        scenario.world.faults.once(/api.* get <config>/, "delayed call", 50 * SECOND);
        scenario.world.addNode("local", 2, 4096);

        expect((await scenario.end()).causes).toEqual([["success"]]);
      },
    ));

  it("does not end an attempt that was booked before it, until its process has gone", () =>
    Scenario.run({ behaviour: () => ({ ms: MINUTE, lingersMs: 5 * SECOND }) }, async (scenario) => {
      const { faults, nodes } = scenario.world;
      faults.once(/invoke run \w/, "delayed invocation", 5 * SECOND);
      await scenario.submit({});
      await scenario.until(() => scenario.facts.ledgers.get("n1")?.bookings.length);
      faults.once(/invoke api join/, "duplicated invocation", 30 * SECOND);
      nodes[0]!.crash(100);

      expect((await scenario.end()).state).toBe("succeeded");
    }));
});

describe("two reservations at once", () => {
  const config = {
    classes: [
      { name: "normal", policy: "FAIR_SHARE", default: true },
      { name: "reserved", policy: "RESERVE", default: true },
    ],
    users: [{ name: "ada", allotment: "6 GB" }],
  };

  it("do not pass an allotment that holds only one", () =>
    Scenario.run({ nodes: [2, 2], config }, async ({ world }) => {
      await world.clock.sleep(SECOND);
      world.faults.once(/api.* update <ledger>/, "delayed call", SECOND);
      const replies = await Promise.all(
        ["n1", "n2"].map((node) => world.request("ada", "reserve", { node })),
      );

      expect(replies.map((reply) => reply?.status).sort()).toEqual([200, 409]);
    }));
});

describe("a change of configuration", () => {
  it.each([
    ["a quota", { users: [{ name: "bob", quota: { cpus: 1 } }] }],
    ["its cluster", { clusters: [{ name: "local", tags: ["new"] }] }],
  ])("to %s does not reset how long a task has waited", (_, document) =>
    Scenario.run({ nodes: [1], sweepMs: MINUTE, behaviour: () => ({ ms: 5 * MINUTE }) }, async (scenario) => {
      const { world, facts } = scenario;
      await scenario.submit({ count: 2 });
      await world.clock.sleep(3 * MINUTE);
      await world.requestUntilAnswered("root", "applyConfig", { document });
      await world.clock.sleep(5 * SECOND);

      await checkWaitsAreKept(facts);
      expect(world.tally.get("wait through a change")).toBe(1);
    }),
  );
});

describe("a task whose StartExecution is throttled", () => {
  it("starts without the sweeper", () =>
    Scenario.run({ sweepMs: 0 }, async (scenario) => {
      scenario.world.faults.once(/dispatcher.* StartExecution/, "throttled call");
      await scenario.submit({});

      await scenario.untilRunning(1);
    }));
});
