import { expect, it } from "vitest";
import { attemptId } from "../../../lib/model/execution.js";
import type { Task } from "../../../lib/model/task.js";
import { openTasks } from "../../../lib/policy/progress/outcomes.js";
import { anAttempt } from "../../support/builders.js";
import { api, joining } from "./support.js";

/** Opens all the tasks of a new job. The first has succeeded, and the job has not yet recorded that. */
async function jobWithEndedTask(count: number) {
  const { client, services } = await api();
  const { store } = services;
  await client.call("join", joining("n1"));
  const { id } = await client.submit({ name: "Reads", groups: [{ name: "a", count, command: "true" }] });
  await store.jobs.change(id, (job) => ({
    ...job,
    progress: openTasks(job.progress, [{ group: 0, count }]).progress,
  }));
  const owner = { job: id, group: 0, index: 0, round: 0, generation: 0, copy: 0 };
  const attempt = {
    ...anAttempt({ cause: "success", node: "n1" }),
    id: attemptId({ ...owner, iteration: 0 }),
    ledger: "n1",
    settled: { action: "done" as const, reason: "succeeded" },
  };
  const task: Task = { owner, attempts: [attempt], attemptCount: 1, outcome: { state: "succeeded" } };
  await store.tasks.change(owner, () => task, true);
  return { client, store, id, attempt };
}

it.each([3, 300])(
  "does not count a task that has just ended as waiting, among %i open ones",
  async (count) => {
    const { client, id } = await jobWithEndedTask(count);
    expect((await client.call("job", { job: id })).counts).toEqual({ running: 1, waiting: count - 1 });
  },
);

it("gives the end of a log, and never joins it across a cut", async () => {
  const { client, store, id, attempt } = await jobWithEndedTask(1);
  const put = (offset: number, text: string, tail: boolean) =>
    store.logs.put(attempt.id, { offset, data: btoa(text), tail });
  const last = async (tailBytes: number) =>
    atob((await client.call("logs", { job: id, group: "a", index: 0, tailBytes })).pieces[0]!.data);
  await put(0, "head", false);
  await put(4, "tail", true);
  expect([await last(6), await last(100)]).toEqual(["adtail", "headtail"]);
  await put(50, "later", true);
  expect(await last(100)).toBe("later");
});

it("searches jobs by the start of an id, and by a part of a name, a user or a class", async () => {
  const { client, id } = await jobWithEndedTask(1);
  const found = async (search: string) => (await client.call("jobs", { search })).jobs.length;
  expect(await Promise.all([id.slice(0, 6), "rEAD", "ada", "norm", id.slice(1), "bob"].map(found))).toEqual([
    1, 1, 1, 1, 0, 0,
  ]);
});
