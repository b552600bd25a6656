import { describe, expect, it } from "vitest";
import { identify } from "./layout.js";
import { MINUTE, Scenario, SECOND } from "./scenario.js";
import { DAY } from "./world/clock.js";

describe("with a retention of one day", () => {
  const setting = { retentionDays: 1, sweepMs: MINUTE };

  it.each([4, 40, 100])("runs a new job whose key was last used %i days ago", (days) =>
    Scenario.run(setting, async (scenario) => {
      await scenario.submit({ count: 2 });
      await scenario.end();
      await scenario.world.skipTime(days * DAY);
      await scenario.submit({ count: 3, command: "other" });

      expect((await scenario.end()).counts).toEqual({ succeeded: 3 });
      expect(scenario.world.starts).toBe(5);
    }),
  );

  it("keeps the spec of a job that was retried while its end was being recorded", () => {
    const behaviour = ({ number }) => (number === 1 ? { ms: SECOND, exitCode: 1 } : { ms: MINUTE });
    return Scenario.run({ ...setting, behaviour }, async (scenario) => {
      scenario.world.faults.once(/summarize.* update <spec>/, "delayed call", 10 * SECOND);
      const job = await scenario.submit({});
      await scenario.until(() => scenario.facts.jobs.get(job)?.ended);
      await scenario.control("retry", job);
      await scenario.world.clock.sleep(20 * SECOND);
      await scenario.world.skipTime(4 * DAY);

      expect((await scenario.end()).state).toBe("succeeded");
    });
  });

  it("does not reopen an expired job whose spec was deleted before it", () =>
    Scenario.run({ ...setting, behaviour: () => ({ ms: SECOND, exitCode: 1 }) }, async (scenario) => {
      const { world } = scenario;
      const job = await scenario.submit({});
      await scenario.end();
      await world.skipTime(DAY + MINUTE);
      for (const item of world.table.all())
        if (identify(item).kind === "spec") await world.table.delete(item);
      world.functions.recycle();

      for (const route of ["job", "retry"] as const)
        expect(await world.requestUntilAnswered("ada", route, { job })).toMatchObject({ status: 404 });
    }));
});
