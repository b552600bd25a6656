import { describe, expect, it } from "vitest";
import { settleIteration } from "../../lib/policy/retry/settlement.js";
import { openStore } from "../../lib/store/store.js";
import { MemoryTable } from "../faults/world/memory-table.js";
import { anAttemptRef, begin, end } from "../support/tasks.js";

const again = () => ({ retry: true, waitSeconds: 0, reason: "again" }) as const;
const upTo = (count: number) => Array.from({ length: count }, (_, at) => at + 1);

/** Makes so many attempts, each in whichever execution then carries the task. */
async function afterAttempts(count: number, stop: (number: number) => "preempted" | undefined) {
  const { tasks } = openStore(new MemoryTable(), 90, () => 0);
  for (let made = 0; made < count; made++) {
    const ref = anAttemptRef({ generation: Math.floor(made / 100), iteration: made % 100 });
    await tasks.change(
      ref,
      (task) => settleIteration(end(begin(task, ref), ref, 1, stop(made + 1)), ref, undefined, again).task,
    );
  }
  const task = (await tasks.get(anAttemptRef()))!;
  return { task, all: await tasks.allAttempts(task) };
}

describe("a task's item", () => {
  it("sheds the preemptions of earlier executions, and loses none of them", async () => {
    const { task, all } = await afterAttempts(205, () => "preempted");
    expect(task.attempts.map(({ number }) => number)).toEqual([201, 202, 203, 204, 205]);
    expect(all.map(({ number }) => number)).toEqual(upTo(205));
  });

  it("keeps the attempts that retries are counted by", async () => {
    const { task, all } = await afterAttempts(101, (number) => (number === 7 ? undefined : "preempted"));
    expect(task.attempts.map(({ number }) => number)).toEqual([7, 101]);
    expect(all.map(({ number }) => number)).toEqual(upTo(101));
  });
});
