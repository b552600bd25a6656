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

it("runs another user's job on a node whose agent reports the end of a task with a garbled item", () => {
  const world = new World(1);
  const node = world.addNode("local", 2, 4096);
  world.sweepEvery(MINUTE);
  world.allowsErrors = true;
  world.behaviourOf = () => ({ ms: 10 * SECOND });
  return world.run(async () => {
    expectOk(await world.requestUntilAnswered("ada", "submit", submissionOf({})));
    while (node.running.size === 0) await world.clock.sleep(SECOND);
    const item = world.table.all().find((one) => identify(one).kind === "task");
    world.table.overwrite(item, { ...item, data: "garbled" });
    await world.clock.sleep(MINUTE);
    const { id } = expectOk(
      await world.requestUntilAnswered("bob", "submit", submissionOf({ resources: { cpus: 2 } })),
    );
    await world.clock.sleep(2 * MINUTE);

    expect((await world.look("jobs", {})).jobs[0]).toMatchObject({ id, state: "succeeded" });
  });
});
