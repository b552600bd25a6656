/** @module-tag long */
import { expect, it } from "vitest";
import { applyOutcomes, openTasks } from "../../lib/policy/progress/outcomes.js";
import { countOf } from "../../lib/policy/progress/run-lengths.js";
import { anOutcome } from "../policy/progress/support.js";
import { manyMatches, manyRunTimes } from "../support/stalling-jobs.js";
import { expectOk } from "./users.js";
import { MINUTE } from "./world/clock.js";
import { World } from "./world/world.js";

/** Stores the successes of a job's first tasks as the dispatcher would, since running them all would take too long. */
async function fastForward({ store: { jobs }, random }: World, job: string, tasks: number) {
  const spec = await jobs.spec(job);
  for (let left = tasks; left > 0; ) {
    const stored = (await jobs.getMany([job])).get(job);
    const ready = [...stored.value.progress.groups.entries()]
      .map(([group, { stages }]) => ({ group, count: Math.min(3000, left, countOf(stages, "ready")) }))
      .filter(({ count }) => count > 0);
    const wanted = ready.slice(0, ready[0].count > 100 || left < 1600 ? 1 : 100);
    const counted = await jobs.withStatistics(
      stored.value,
      wanted.map(({ group }) => group),
    );
    const { progress, opened } = openTasks(counted, wanted);
    const outcomes = opened.map((task) =>
      anOutcome({
        ...task,
        job,
        runtimeMs: random.between(MINUTE, 30 * MINUTE),
        work: random.between(1, 9973),
      }),
    );
    if (await jobs.replace(stored, applyOutcomes(spec, progress, outcomes))) left -= opened.length;
  }
}

it.each([
  ["600 groups that match a matrix", manyMatches("work"), 90_600, 89_700],
  ["5,000 groups that keep run times", manyRunTimes("work", 5000), 80_000, 78_400],
])("finishes a job of %s", async (_, document, tasks, skipped) => {
  const world = new World(1);
  await world.run(async () => {
    const { id: job } = expectOk(await world.requestUntilAnswered("ada", "submit", { document }));
    await world.clock.sleep(MINUTE);
    await fastForward(world, job, skipped);
    world.addNode("local", 64, 65_536);
    world.sweepEvery(MINUTE);
    for (let left = 60; left > 0 && world.published.size === 0; left--) await world.clock.sleep(MINUTE);

    const { state, counts } = await world.look("job", { job });
    expect({ state, counts }).toEqual({ state: "succeeded", counts: { succeeded: tasks } });
    expect(world.starts).toBe(tasks - skipped);
  });
});
