import { expect, it } from "vitest";
import { checkIsolation, DAMAGES, damageJob } from "./features/damage.js";
import { identify } from "./layout.js";
import { MINUTE, Scenario, SECOND, submissionOf } from "./scenario.js";
import { expectOk, submit } from "./users.js";
import { World } from "./world/world.js";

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

it.each([
  ["runs", { ms: 10 * SECOND }, 0],
  ["backs off", { ms: SECOND, failsToLaunch: true }, 3 * SECOND],
])(
  "isolates a job whose task is garbled while it %s, frees its node, and cancels it",
  (_, behaviour, afterMs) => {
    const world = new World(1);
    world.addNode("local", 2, 4096);
    world.sweepEvery(MINUTE);
    world.allowsErrors = true;
    world.behaviourOf = ({ size }) => (size.cpus === 1 ? behaviour : { ms: SECOND });
    const call = async (user: string, route, fields: object) =>
      expectOk(await world.requestUntilAnswered(user, route, fields));
    return world.run(async () => {
      const { id: job } = await call("ada", "submit", submissionOf({}));
      while (world.starts === 0) await world.clock.sleep(100);
      await world.clock.sleep(afterMs);
      const item = world.table.all().find((one) => identify(one).kind === "task");
      world.table.overwrite(item, { ...item, data: "garbled" });
      await world.clock.sleep(MINUTE);
      const { id } = await call("bob", "submit", submissionOf({ resources: { cpus: 2 } }));
      await world.clock.sleep(60 * MINUTE);

      expect((await world.look("jobs", {})).jobs[0]).toMatchObject({ id, state: "succeeded" });
      expect((await world.look("why", { job })).waiting).toMatchObject([
        { code: "job-isolated", message: expect.stringContaining(item.pk) },
      ]);
      await call("ada", "cancel", { job });
      await world.clock.sleep(10 * SECOND);
      expect((await world.look("job", { job })).state).toBe("cancelled");
    });
  },
);
