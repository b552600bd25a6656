/** @module-tag long */
import { readdirSync } from "node:fs";
import { expect, it } from "vitest";
import { isAlive, sandbox, until } from "../support/drover.js";
import { betweenCalls, NO_LOCAL_NODES, startSlowAgent } from "../support/large-assignments.js";

/** Each of the 64 tasks has two items of 60 KB, so together their assignments take more than 7 MB. */
function largeJob(command: string) {
  const matrix = { PATHS: ["x".repeat(60_000)], PART: Array.from({ length: 128 }, (_, at) => at) };
  return { user: "ada", groups: [{ name: "g", command, matrix, chunk: 2 }] };
}

async function bookedAtOnce(command: string) {
  const box = sandbox(NO_LOCAL_NODES);
  const { client } = await box.serve();
  const submit = async (job: object) => (await client.submit(job, { folder: box.folder })).id;
  const [large, bystander] = await betweenCalls(startSlowAgent(box), client, 65, async () => [
    await submit(largeJob(command)),
    await submit({ user: "bob", groups: [{ name: "g", command: "true" }] }),
  ]);
  return { box, client, large, bystander };
}

it("finishes a job whose assignments do not fit in one reply", async () => {
  const { box, client, large } = await bookedAtOnce('echo "$DROVER_INDEX" >> ran');
  expect((await client.wait(large)).groups).toMatchObject([
    { counts: { succeeded: 64 }, causes: { success: 64 } },
  ]);
  const ran = box.read("ran").trim().split("\n");
  expect([ran.length, new Set(ran).size]).toEqual([128, 128]);
});

it("runs another user's task beside such a job, and cancels the job", async () => {
  const { box, client, large, bystander } = await bookedAtOnce("touch pid-$$; exec sleep 600");
  expect((await client.wait(bystander)).state).toBe("succeeded");
  const pids = () =>
    readdirSync(box.folder)
      .flatMap((name) => /^pid-(\d+)$/.exec(name)?.[1] ?? [])
      .map(Number);
  await until(() => pids().length === 64);

  // The bystander was booked last, and still came in the first reply, before the last of the large tasks.
  const startsOf = async (job: string) =>
    (await client.tasks({ job })).map(({ attempts }) => Date.parse(attempts[0].startedAt));
  await until(async () => (await startsOf(large)).every(Boolean));
  expect((await startsOf(bystander))[0]).toBeLessThan(Math.max(...(await startsOf(large))));

  await client.call("cancel", { job: large });
  await until(() => !pids().some(isAlive));
  expect((await client.wait(large)).counts).toEqual({ cancelled: 64 });
});
