import { expect, it } from "vitest";
import { checkIsolation, DAMAGES, damageJob } from "./features/damage.js";
import { MINUTE, Scenario, SECOND } from "./scenario.js";
import { submit } from "./users.js";

it.each(Object.keys(DAMAGES))(
  "runs another user's job beside a running one with a %s, which is isolated and can be cancelled",
  (damage) =>
    Scenario.run({ sweepMs: MINUTE, behaviour: () => ({ ms: 10 * SECOND }) }, async (scenario) => {
      const { facts, world } = scenario;
      const damaged = await scenario.submit({ count: 100 });
      await scenario.untilRunning(2);
      damageJob(facts, damaged, damage);
      const job = await submit(facts, "bob", "other", {
        groups: [{ name: "work", command: "work", count: 3 }],
      });

      await checkIsolation(facts);
      expect((await world.look("job", { job })).counts).toEqual({ succeeded: 3 });
    }),
);
