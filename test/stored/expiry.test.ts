/** @module-tag long */
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { type Sandbox, sandbox, until } from "../support/drover.js";
import { disguise } from "./disguise.js";
import { everythingIn, readFixtures } from "./fixture.js";

const DAY_MS = 86_400_000;
const [{ recordedAt, jobs, copyTo }] = readFixtures().slice(-1);

/** Lets a runtime work for a moment, that many days after the fixture was recorded. */
async function serveOnDay(box: Sandbox, day: number) {
  disguise(box, Date.parse(recordedAt) + day * DAY_MS);
  const server = box.start("serve");
  await until(() => server.output.stdout.includes("Serving"));
  await sleep(500);
  expect((await server.stop()).status).toBe(0);
}

it("keeps a job whole for 90 days from its end, and then lets every trace of it leave the state folder", async () => {
  const box = sandbox();
  copyTo(box);
  const tracesOf = async (...ids: string[]) =>
    (await everythingIn(box.stateDir))
      .filter((text) => ids.some((id) => text.includes(id)))
      .map((text) => text.slice(0, 120));

  const before = await tracesOf(jobs.finished);
  disguise(box, Date.parse(recordedAt) + 89 * DAY_MS);
  for (const job of [jobs.unfinished, jobs.queued])
    expect((await box.json("wait", job)).json.state).toBe("succeeded");
  // The first `wait` may have left a runtime in the background for the second job.
  await box.drover("serve", "--stop");
  expect(await tracesOf(jobs.finished)).toEqual(before);

  await serveOnDay(box, 91);
  expect((await box.json("jobs")).json.jobs.map(({ id }) => id)).toEqual([jobs.queued, jobs.unfinished]);

  // The last job ended on day 89, and its tasks are kept for 30 days more than it is.
  const afterServing = () => serveOnDay(box, 89 + 121).then(() => tracesOf(...Object.values(jobs)));
  await expect.poll(afterServing, { timeout: 60_000 }).toEqual([]);
});
