import { expect, it } from "vitest";
import { PollInterval } from "../../lib/agent/poll-interval.js";

/** Simulates one slot, whose next attempt is ready `latencyMs` after each report. */
function runTasks(interval: PollInterval, latencyMs: number, tasks: number) {
  let [calls, waitedMs] = [0, 0];
  for (let task = 0; task < tasks; task++) {
    interval.record({ ended: 1, started: 0 });
    let waited = 0;
    for (calls++; waited < latencyMs; calls++) {
      waited += interval.pauseMs("idle");
      interval.record({ ended: 0, started: waited >= latencyMs ? 1 : 0 });
    }
    waitedMs += waited;
  }
  return { calls: calls / tasks, waitedMs: waitedMs / tasks };
}

it.each([10, 80, 600, 1500])(
  "makes about two calls a task when the next takes %d ms to come",
  (latencyMs) => {
    const { calls, waitedMs } = runTasks(new PollInterval(20_000), latencyMs, 500);
    expect(calls).toBeLessThan(2.25);
    expect(waitedMs).toBeLessThan(latencyMs * 2);
  },
);

it("backs off to 20 s when idle, and to 5 s while it runs anything", () => {
  const interval = new PollInterval(20_000);
  interval.record({ ended: 1, started: 0 });
  expect([interval.pauseMs("idle"), interval.pauseMs("full")]).toEqual([10, 5000]);
  for (let call = 0; call < 2000; call++) interval.record({ ended: 0, started: 0 });
  expect([interval.pauseMs("idle"), interval.pauseMs("running")]).toEqual([20_000, 5000]);
  expect([interval.retryMs(2000, "idle", 0), interval.retryMs(2000, "running", 0)]).toEqual([20_000, 5000]);
});
