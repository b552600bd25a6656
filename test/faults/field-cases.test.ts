import { describe, expect, it } from "vitest";
import { MINUTE, Scenario, SECOND } from "./scenario.js";
import type { ProcessBehaviour } from "./world/process.js";
import { MACHINE_ARNS } from "./world/stack.js";

// Other schedulers' users have reported these failures. Every scenario ends by checking that each ledger is empty.

describe("an execution that is stopped in the middle of an attempt", () => {
  it("has its process stopped, its booking released and its task run again", () =>
    Scenario.run(
      { nodes: [1], behaviour: () => ({ ms: MINUTE, lingersMs: 8 * SECOND }) },
      async (scenario) => {
        const { stepFunctions } = scenario.world;
        await scenario.submit({});
        await scenario.untilRunning(1);
        stepFunctions.abort(stepFunctions.running(MACHINE_ARNS.task)[0]!);

        expect(await scenario.end()).toMatchObject({
          state: "succeeded",
          causes: [["node-lost", "success"]],
        });
      },
    ));

  it("cancels the job, if it is the job's", () =>
    Scenario.run({ behaviour: () => ({ ms: 10 * MINUTE }) }, async (scenario) => {
      const { stepFunctions } = scenario.world;
      await scenario.submit({ count: 3 });
      await scenario.untilRunning(2);
      stepFunctions.abort(stepFunctions.running(MACHINE_ARNS.job)[0]!);

      expect(await scenario.end()).toMatchObject({ state: "cancelled", counts: { cancelled: 3 } });
    }));
});

describe("a long task", () => {
  it("has no longer a history after seven days than after a second", async () => {
    const eventsAfter = async (ms: number) => {
      let events: number[] = [];
      await Scenario.run({ sweepMs: 30 * MINUTE, behaviour: () => ({ ms }) }, async (scenario) => {
        scenario.world.nodes[0]!.callEverySeconds = 300;
        await scenario.submit({});
        await scenario.world.clock.sleep(ms);
        expect((await scenario.end()).causes).toEqual([["success"]]);
        events = [...scenario.world.stepFunctions.executions.values()].map(({ eventCount }) => eventCount);
      });
      return events;
    };

    expect(await eventsAfter(7 * 24 * 60 * MINUTE)).toEqual(await eventsAfter(SECOND));
  });
});

describe("a late report from an old attempt", () => {
  it("leaves the new attempt and its booking alone, however often it comes", () =>
    Scenario.run(
      {
        nodes: [1],
        behaviour: ({ number }) => ({ ms: number * 20 * SECOND, exitCode: number === 1 ? 75 : 0 }),
      },
      async (scenario) => {
        const { world, facts } = scenario;
        await scenario.submit({ retry: { exitCodes: [75] } });
        await scenario.until(() => facts.processes.size === 2);
        const [old, current] = facts.processes.values();
        const report = {
          node: "n1",
          boot: world.nodes[0]!.boot,
          ended: [old!.ended],
          logs: [],
          running: [],
          reported: [],
        };

        for (const _ of [1, 2]) {
          const { body } = await world.requestUntilAnswered("n1", "sync", report);
          expect(body).toMatchObject({ stop: [], booked: [current!.id] });
        }
        expect((await scenario.end()).causes).toEqual([["exit", "success"]]);
      },
    ));
});

describe("booked capacity", () => {
  const endings: ProcessBehaviour[] = [
    { ms: SECOND },
    { ms: SECOND, exitCode: 1 },
    { ms: SECOND, needsMiB: 900 },
    { ms: SECOND, failsToLaunch: true },
    { ms: 10 * MINUTE },
  ];

  it("returns to exactly nothing after every kind of ending, with every invocation made twice", () =>
    Scenario.run({ behaviour: ({ index }) => endings[index]! }, async (scenario) => {
      const { faults } = scenario.world;
      faults.rates = { "duplicated invocation": 0.9 };
      await scenario.submit({ count: endings.length, resources: { cpus: 0.7, time: "20s" } });
      await scenario.until(() => [...scenario.facts.jobs.values()][0]?.ended);
      faults.rates = {};

      const { causes } = await scenario.end();
      expect(new Set(causes.flat())).toEqual(
        new Set(["success", "exit", "out-of-memory", "launch-failed", "timeout"]),
      );
      expect((await scenario.world.store.ledgers.all()).map(({ bookings }) => bookings)).toEqual([[]]);
    }));
});

describe("a speculative copy", () => {
  const groups = [
    {
      count: 3,
      retry: { attempts: 1 },
      stragglerHandling: {
        type: "quantile-deviation",
        parameters: { quantile: 0.5, multiplier: 2 },
        action: "speculate",
      },
    },
    { name: "after", dependsOn: ["work"] },
  ];
  const untilRacing = (scenario: Scenario) =>
    scenario.until(() => scenario.world.tally.has("race of two copies"));

  it("that wins on the last attempt is a success, though the original's node is then lost", () => {
    const behaviour = ({ index, number }) => ({ ms: index === 2 && number === 1 ? 60 * MINUTE : 2 * SECOND });
    return Scenario.run({ nodes: [2, 2], behaviour }, async (scenario) => {
      await scenario.submit(...groups);
      await untilRacing(scenario);
      const original = scenario.facts.live().find(({ assignment }) => assignment.env.DROVER_ATTEMPT === "1");
      scenario.world.nodes.find(({ name }) => name === original?.node)!.cutOff(10 * MINUTE);

      const { state, causes } = await scenario.end();
      expect(state).toBe("succeeded");
      expect(causes.slice(2)).toEqual([["superseded", "success"], ["success"]]);
      expect(scenario.world.tally.get("node down")).toBe(1);
    });
  });

  it("that exits 0 together with the original makes one success, and one release of the dependents", async () => {
    let untilFinish = () => 0;
    const behaviour = ({ index }) => ({ ms: index === 2 ? untilFinish() : SECOND });
    await Scenario.run({ nodes: [2, 2], behaviour }, async (scenario) => {
      const { clock } = scenario.world;
      const finish = clock.now() + 2 * MINUTE;
      untilFinish = () => finish - clock.now();
      await scenario.submit(...groups);
      await untilRacing(scenario);
      const racers = scenario.facts.live();

      const { causes } = await scenario.end();
      expect(racers.map(({ ended }) => ended?.evidence)).toMatchObject(
        Array(2).fill({ exitCode: 0, endedAt: finish }),
      );
      expect(causes[2]?.toSorted()).toEqual(["success", "superseded"]);
      expect(causes[3]).toEqual(["success"]);
    });
  });
});
