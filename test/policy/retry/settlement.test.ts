import { describe, expect, it } from "vitest";
import { taskFor } from "../../../lib/policy/retry/attempts.js";
import { decideRetry, type RetryDecision } from "../../../lib/policy/retry/retry.js";
import { outcomeForJob, replaceOwner, settleIteration } from "../../../lib/policy/retry/settlement.js";
import { aConfig, aGroup } from "../../support/builders.js";
import { anAttemptRef, begin, end } from "../../support/tasks.js";

const [original, copy] = [anAttemptRef(), anAttemptRef({ copy: 1 })];
const fresh = taskFor(undefined, original);
const running = begin(fresh, original);
const racing = begin(running, copy);

const again =
  (waitSeconds = 0) =>
  (): RetryDecision => ({ retry: true, waitSeconds, reason: "again" });
const giveUp = (): RetryDecision => ({ retry: false, reason: "enough" });
const settle = (task, ref, decide = giveUp) => settleIteration(task, ref, undefined, decide);
const forJob = (task) => outcomeForJob(task, aGroup(), aConfig().limits);

describe("settling an iteration", () => {
  it.each([
    ["a success", end(running, original, 0), giveUp, "done", "succeeded"],
    ["a cancelled attempt", end(running, original, 137, "cancelled"), again(), "done", "cancelled"],
    ["a last failure", end(running, original, 1), giveUp, "fail", "failed"],
    ["a failure worth retrying", end(running, original, 1), again(), "retry", undefined],
    ["one worth retrying later", end(running, original, 1), again(5), "back-off", undefined],
    ["a booking that was lost", fresh, giveUp, "retry", undefined],
  ])("decides after %s", (_, before, decide, action, state) => {
    const { task, next } = settle(before, original, decide);
    expect([next.action, task.outcome?.state]).toEqual([action, state]);
  });

  it("decides once, however often it is asked", () => {
    const first = settle(end(running, original, 1), original, again());
    const second = settle(first.task, original, giveUp);
    expect(second.task).toBe(first.task);
    expect(second.next).toEqual(first.next);
  });

  it("cancels the task when its own iteration is withdrawn, and not when a copy's is", () => {
    const withdrawal = { action: "cancel", reason: "not wanted" } as const;
    expect(settleIteration(fresh, original, withdrawal, giveUp).task.outcome).toEqual({ state: "cancelled" });
    expect(settleIteration(running, copy, withdrawal, giveUp).task).toBe(running);
  });

  it("hands over to a new execution at the hundredth iteration", () => {
    const at = (iteration: number) =>
      settle(
        end(begin(fresh, anAttemptRef({ iteration: iteration })), anAttemptRef({ iteration: iteration }), 1),
        anAttemptRef({ iteration: iteration }),
        again(),
      );
    expect(at(98)).toMatchObject({ next: { action: "retry" }, task: { owner: { generation: 0 } } });
    expect(at(99)).toMatchObject({ next: { action: "done" }, task: { owner: { generation: 1 } } });
  });
});

describe("two copies", () => {
  it("leave the task to the one that still runs, whichever fails", () => {
    for (const [failing, other] of [
      [original, copy],
      [copy, original],
    ]) {
      const { task, next } = settle(end(racing, failing!, 1), failing);
      expect([next.action, task.outcome, task.owner.copy]).toEqual(["done", undefined, other!.copy]);
    }
  });

  it("are retried or not by how the original ended, if its copy failed first", () => {
    const alone = settle(end(racing, copy, 1), copy).task;
    const { next } = settleIteration(
      end(alone, original, 137, "preempted"),
      original,
      undefined,
      (attempts) =>
        decideRetry(
          {
            group: aGroup(),
            attempts,
            limits: aConfig().limits,
            largestSizes: undefined,
            history: undefined,
          },
          () => 0,
        ),
    );
    expect(next).toMatchObject({ action: "retry", reason: expect.stringContaining("preempted") });
  });

  it("tell the job nothing until the loser has gone, and do not count it as a failure", () => {
    const won = settle(end(racing, copy, 0), copy).task;
    expect(won.outcome).toEqual({ state: "succeeded" });
    expect(forJob(won)).toBeUndefined();
    const { task } = settle(end(won, original, 137, "node-lost"), original);
    expect(forJob(task)).toMatchObject({
      state: "succeeded",
      causes: ["superseded", "success"],
      runtimeMs: 1000,
    });
  });
});

describe("replacing a dead execution", () => {
  it("names one successor for an execution that died", () => {
    const replaced = replaceOwner(fresh, original);
    expect(replaced.owner.generation).toBe(1);
    expect(replaceOwner(replaced, original)).toBe(replaced);
  });

  it("waits until the dead one's attempt is settled", () => {
    expect(replaceOwner(running, original)).toBe(running);
  });

  it("gives up at the twenty-first death", () => {
    const after = (deaths: number) =>
      Array(deaths)
        .fill(0)
        .reduce((task) => replaceOwner(task, task.owner), fresh);
    expect(after(20).outcome).toBeUndefined();
    expect(after(21).outcome).toEqual({
      state: "failed",
      reason: "21 of its executions failed or were stopped",
    });
  });
});
