import { expect, it } from "vitest";
import { submissionOf } from "./scenario.js";
import { expectOk } from "./users.js";
import { World } from "./world/world.js";

/** Counts the operations on the table from submission to the end. A batch counts once for each key. */
function operationsFor(count: number): Promise<number> {
  const world = new World(1);
  world.addNode("local", 64, 65_536);
  return world.run(async () => {
    const submission = submissionOf({ count }, { name: "after", count, dependsOn: ["work"] });
    const { id } = expectOk(await world.requestUntilAnswered("ada", "submit", submission));
    while (world.stepFunctions.running().length > 0) await world.clock.sleep(1000);
    expect((await world.look("job", { job: id })).counts).toEqual({ succeeded: 2 * count });
    return world.storeOperations;
  });
}

it("releases 2,000 tasks that wait for all of another 2,000 in at most 15 times the operations of 200 and 200", {
  tags: "long",
}, async ({ annotate }) => {
  const [few, many] = [await operationsFor(200), await operationsFor(2000)];
  await annotate(`${few} store operations for 200 and 200; ${many} for 2,000 and 2,000`);
  expect(many).toBeLessThanOrEqual(15 * few);
});
