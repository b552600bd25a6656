import { describe, expect, it } from "vitest";
import type { Attempt, Cause, Intervention } from "../../../lib/model/attempt.js";
import { interventionOutcome } from "../../../lib/policy/stragglers/interventions.js";
import { anAttempt } from "../../support/builders.js";

const evidence = { attempt: 1, baselineMs: 1000, thresholdMs: 2000, runtimeMs: 2100 };

function ran(cause: Cause | undefined, runtimeMs = 1000): Partial<Attempt> {
  return { cause, startedAt: 5000, endedAt: cause && 5000 + runtimeMs };
}

function outcome(action: Intervention["action"], attempts: Partial<Attempt>[]) {
  return interventionOutcome(
    { ...evidence, action },
    attempts.map((attempt, at) => ({
      ...anAttempt({ number: at + 1, speculative: at > 0 && action === "speculate" }),
      ...attempt,
    })),
  );
}

describe("the outcome of a copy", () => {
  it.each([
    ["pending", "while it waits", [ran(undefined)]],
    ["pending", "while both run", [ran(undefined), ran(undefined)]],
    ["pending", "while it goes on after the original failed", [ran("exit"), ran(undefined)]],
    ["faster", "when it wins", [ran("superseded"), ran("success")]],
    ["faster", "when it wins and the original's node is lost", [ran("node-lost"), ran("success")]],
    ["no-faster", "when the original wins", [ran("success"), ran("superseded")]],
    ["no-faster", "when the original wins and it is still being stopped", [ran("success"), ran(undefined)]],
    ["no-faster", "when it fails", [ran("success"), ran("exit")]],
    ["not-run", "when it never got capacity", [ran("success")]],
    [
      "not-run",
      "when it was booked and never started",
      [ran("success"), { cause: "superseded", startedAt: undefined }],
    ],
    ["not-run", "when it was preempted", [ran("success"), ran("preempted")]],
  ] as [string, string, Partial<Attempt>[]][])("is %s %s", (expected, _, attempts) => {
    expect(outcome("speculate", attempts)).toBe(expected);
  });
});

describe("the outcome of a restart", () => {
  it.each([
    ["pending", "until the next attempt starts", [ran("straggler")]],
    ["pending", "until the next attempt ends", [ran("straggler"), ran(undefined)]],
    ["faster", "when the task takes less than had been spent", [ran("straggler"), ran("success", 2099)]],
    ["faster", "whatever was preempted in between", [ran("straggler"), ran("preempted"), ran("success")]],
    ["no-faster", "when it takes as long", [ran("straggler"), ran("success", 2100)]],
    ["no-faster", "when it straggles again", [ran("straggler"), ran("straggler"), ran("success")]],
    ["not-run", "when the slow attempt succeeded before it could be stopped", [ran("success")]],
    ["not-run", "when the task is cancelled", [ran("straggler"), ran("cancelled")]],
  ])("is %s %s", (expected, _, attempts) => {
    expect(outcome("restart", attempts)).toBe(expected);
  });
});
