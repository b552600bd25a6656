import { expect, it } from "vitest";
import { digestOf, storeJob } from "../../../lib/scheduler/core/submission.js";
import { admit } from "../../../lib/scheduler/steps/admit.js";
import { expectOk } from "../../faults/users.js";
import { World } from "../../faults/world/world.js";
import { api } from "./support.js";

const DAY_MS = 86_400_000;
const jobOf = (command: string) => ({ groups: [{ name: "g", command, count: 2 }] });

/** Removes a job's own items, as TTL does. Its tasks, and the names of its executions, last longer. */
async function expire({ table }: Pick<World, "table">, id: string) {
  await table.deleteMany(await table.query({ pk: `JOB#${id}` }));
}

it.each([
  ["before", false],
  ["after", true],
])("runs a new job under an expired job's key, %s the key's own item has expired", async (_, keyIsGone) => {
  const world = new World(1);
  const ran: unknown[] = [];
  world.behaviourOf = ({ command }) => {
    ran.push(command);
    return { ms: 100 };
  };
  await world.run(async () => {
    world.addNode("local", 2, 4096);
    world.sweepEvery(5000);
    const run = async (command: string) => {
      const request = { key: "nightly", document: jobOf(command) };
      const { id } = expectOk(await world.requestUntilAnswered("ada", "submit", request));
      while (!(await world.look("job", { job: id })).endedAt) await world.clock.sleep(1000);
      await world.clock.sleep(1000);
      return id;
    };
    const first = await run("monday");
    const [key] = await world.table.query({ pk: `KEY#${digestOf("ada", "nightly")}` });
    expect(key.expiresAt).toBe((await world.table.get({ pk: `JOB#${first}`, sk: "JOB" }))!.expiresAt);
    await expire(world, first);
    if (keyIsGone) await world.table.delete(key);

    const second = await run("tuesday");
    expect(await run("tuesday")).toBe(second);
    expect(ran).toEqual(["monday", "monday", "tuesday", "tuesday"]);
  });
});

it("gives one job to calls that race with one key", async () => {
  const world = new World(1);
  await world.run(async () => {
    const request = { key: "k", document: jobOf("x") };
    const calls = Array.from({ length: 8 }, () => world.requestUntilAnswered("ada", "submit", request));
    expect(new Set((await Promise.all(calls)).map((reply) => expectOk(reply).id)).size).toBe(1);
  });
});

it("keeps an unfinished job's key for good, and stores nothing for a refused job", async () => {
  const { client, table } = await api();
  const keyItems = () => table.query({ pk: `KEY#${digestOf("ada", "k")}` });
  await expect(client.submit({ groups: [] }, { key: "k" })).rejects.toThrow("groups");
  expect(await keyItems()).toEqual([]);

  const { id } = await client.submit(jobOf("x"), { key: "k" });
  expect((await keyItems()).map(({ id, expiresAt }) => [id, expiresAt])).toEqual([[id, undefined]]);
  await expect(client.submit(jobOf("y"), { key: "k" })).rejects.toThrow(`used for another job, ${id}`);
});

it("finds a job whose id an earlier release derived from its key, until that job expires", async () => {
  const { client, services, table } = await api();
  const id = digestOf("ada", "k");
  const caller = { user: "ada", admin: false };
  await storeJob(services, { id, executionArn: "arn", document: jobOf("x"), caller });
  expect((await client.submit(jobOf("x"), { key: "k" })).id).toBe(id);

  await expire({ table }, id);
  expect((await client.submit(jobOf("x"), { key: "k" })).id).not.toBe(id);
});

it("admits a new job for a direct execution that reuses a name, which Step Functions frees after 90 days", async () => {
  const { services } = await api();
  const executionArn = services.stateMachines.executionArn("job", "nightly");
  const admitOn = async (day?: number) => {
    const startTime = day === undefined ? undefined : new Date(services.now() + day * DAY_MS).toISOString();
    return (await admit(services, { input: jobOf("x"), executionArn, startTime })).job;
  };
  // An earlier release passed no time, and its execution may repeat Admit after an upgrade.
  const jobs = [await admitOn(), await admitOn(0), await admitOn(91), await admitOn(91), await admitOn(182)];
  expect(jobs.map((job) => jobs.indexOf(job))).toEqual([0, 0, 2, 2, 4]);
});
