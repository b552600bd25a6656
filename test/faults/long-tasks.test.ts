import { describe, expect, it } from "vitest";
import { Scenario, SECOND } from "./scenario.js";

describe("a task with very many attempts", () => {
  it("hands over to a new execution at its hundredth iteration, even if Settle dies half way", () =>
    Scenario.run(
      { sweepMs: 0, behaviour: ({ number }) => ({ ms: 100, exitCode: number <= 103 ? 75 : 0 }) },
      async (scenario) => {
        scenario.world.faults.once(/settle.* StartExecution/, "crash before a write");
        await scenario.submit({ retry: { attempts: 104, exitCodes: [75] } });

        const { state, tasks } = await scenario.end();
        expect(state).toBe("succeeded");
        expect(tasks[0]?.attempts).toHaveLength(104);
        const names = [...scenario.world.stepFunctions.executions.values()].map(({ name }) =>
          name.split("-").at(-1),
        );
        expect(names.slice(1)).toEqual(["r0g0c0", "r0g1c0"]);
      },
    ));

  it("still reports each of them once its item has been trimmed", () =>
    Scenario.run(
      { sweepMs: 0, behaviour: ({ number }) => ({ ms: SECOND, exitCode: number <= 60 ? 75 : 0 }) },
      async (scenario) => {
        const job = await scenario.submit({ retry: { attempts: 60, exitCodes: [75] } });
        expect((await scenario.end()).state).toBe("failed");
        await scenario.control("retry", job);

        const { tasks } = await scenario.end();
        expect(tasks[0]?.attempts.map(({ number }) => number)).toEqual(
          Array.from({ length: 61 }, (_, at) => at + 1),
        );
        expect(scenario.facts.tasks.get(`${job}.0.0`)?.attempts).toHaveLength(1);
      },
    ));
});
