import pMap from "p-map";
import { attemptId } from "../../lib/model/execution.js";
import type { GroupProgress, Stage } from "../../lib/model/progress.js";
import type { Task, TaskAttempt } from "../../lib/model/task.js";
import { uniform, withValues } from "../../lib/policy/progress/run-lengths.js";
import { anAttempt } from "../support/builders.js";
import type { Sandbox } from "../support/drover.js";
import { jobOf, storeOf } from "./sandboxes.js";

const [NODES, SLOTS] = [8, 64];
const hungry = (index: number) => index % 97 === 50;
const fails = (index: number) => index % 1000 === 999;

/**
 * Leaves a finished job in the sandbox's state folder, and returns its id. The job is submitted and cancelled,
 * and then its items are written as a run on 64 slots would have left them.
 */
export async function seedJob(box: Sandbox, count: number): Promise<{ id: string; failed: number }> {
  box.write("drover.yaml", { localNodes: [] });
  const { client, connection, stop } = await box.serve();
  const { id } = await client.submit(jobOf({ count, command: "true" }));
  await client.call("cancel", { job: id });
  const { submittedAt } = await client.wait(id);

  const store = storeOf(connection);
  const indexes = [...Array(count).keys()];
  const freeAt = Array<number>(SLOTS).fill(Date.parse(submittedAt));
  const tasks = indexes.map((index) => taskAt(id, index, freeAt));
  await pMap(tasks, (task) => store.tasks.change(task.owner, () => task, true), { concurrency: 64 });

  const failed = indexes.filter(fails);
  const retried = indexes.filter(hungry);
  const group: GroupProgress = {
    stages: withValues(
      uniform<Stage>("succeeded", count),
      failed.map((index) => [index, "failed"]),
    ),
    rounds: uniform(0, count),
    notable: withValues(
      uniform(false, count),
      retried.map((index) => [index, true]),
    ),
    causes: { success: count - failed.length, exit: failed.length, "out-of-memory": retried.length },
  };
  await store.jobs.change(id, (job) => ({
    ...job,
    progress: { groups: [group], resourceOverrides: [] },
    ended: { state: "failed", at: Math.max(...freeAt) },
  }));
  await stop();
  return { id, failed: failed.length };
}

/** Leaves so many ended one-task jobs in the state folder, and returns the oldest one's name. They are copies of a real job. */
export async function seedJobs(box: Sandbox, count: number): Promise<string> {
  box.write("drover.yaml", { localNodes: [] });
  const { client, connection, stop } = await box.serve();
  const { id } = await client.submit(jobOf({ command: "true" }));
  await client.call("cancel", { job: id });
  await client.wait(id);
  const { jobs } = storeOf(connection);
  const job = (await jobs.get(id))!;
  const copy = async (at: number) => {
    const own = {
      id: at.toString(16).padStart(16, "0"),
      name: `sample-${at}`,
      submittedAt: job.submittedAt - at * 1000,
    };
    await jobs.index(await jobs.create({ ...job, ...own, keyDigest: undefined }));
  };
  await pMap(
    Array.from({ length: count }, (_, at) => at + 1),
    copy,
    { concurrency: 64 },
  );
  await stop();
  return `sample-${count}`;
}

function taskAt(job: string, index: number, freeAt: number[]): Task {
  const owner = { job, group: 0, index, round: 0, generation: 0, copy: 0 };
  const last = fails(index) ? "exit" : "success";
  const attempts = (hungry(index) ? (["out-of-memory", last] as const) : ([last] as const)).map(
    (cause, iteration): TaskAttempt => {
      const startedAt = Math.min(...freeAt);
      const slot = freeAt.indexOf(startedAt);
      const endedAt = startedAt + 20_000 + ((index * 7919) % 15_013);
      freeAt[slot] = endedAt + 300;
      const node = `n${slot % NODES}`;
      const peakMiB = hungry(index) ? 512 + 200 * iteration : 150 + ((index * 31) % 200);
      const memoryMiB = 512 * (iteration + 1);
      const attempt = anAttempt({
        number: iteration + 1,
        cause,
        node,
        startedAt,
        endedAt,
        memoryMiB,
        peakMiB,
      });
      return { ...attempt, id: attemptId({ ...owner, iteration: iteration }), ledger: node };
    },
  );
  const outcome: Task["outcome"] = fails(index)
    ? { state: "failed", reason: "it exited with 1" }
    : { state: "succeeded" };
  return { owner, attempts, attemptCount: attempts.length, outcome };
}
