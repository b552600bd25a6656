import { describe, expect, it } from "vitest";
import { causeSchema, type Evidence, STOP_CAUSES, type Stop } from "../../../lib/model/attempt.js";
import { causeOf, isCharged } from "../../../lib/policy/retry/causes.js";
import { aGroup, anAttempt, aSize } from "../../support/builders.js";

const rule = { ...aGroup().retry, outOfMemoryCodes: [52] };
const verdict = (evidence: Partial<Evidence>, stop?: Stop) =>
  causeOf({ startedAt: 0, endedAt: 1, ...evidence }, stop, rule, aSize({ memoryMiB: 1000 }));

describe("causeOf", () => {
  it.each<[string, Partial<Evidence>, string]>([
    ["exit 0", { exitCode: 0 }, "success"],
    ["a plain exit", { exitCode: 3 }, "exit"],
    ["a memory kill under another exit code", { exitCode: 2, observed: "out-of-memory" }, "out-of-memory"],
    ["one of outOfMemoryCodes", { exitCode: 52 }, "out-of-memory"],
    ["137 at the time limit", { exitCode: 137, observed: "timeout" }, "timeout"],
    ["exit 0 in answer to the time limit", { exitCode: 0, observed: "timeout" }, "timeout"],
    ["exit 0 in answer to an agent shutting down", { exitCode: 0, observed: "node-lost" }, "node-lost"],
    ["137 in a spot loss", { exitCode: 137, observed: "interrupted" }, "interrupted"],
    ["137 where nothing watches memory", { exitCode: 137 }, "out-of-memory"],
    ["137 far below a watched limit", { exitCode: 137, memoryWatched: true, peakMiB: 20 }, "exit"],
    ["137 near a watched limit", { exitCode: 137, memoryWatched: true, peakMiB: 950 }, "out-of-memory"],
    ["no exit code and no start", { startedAt: undefined }, "launch-failed"],
    ["no exit code after a start", {}, "node-lost"],
  ])("reads %s", (_, evidence, cause) => {
    expect(verdict(evidence).cause).toBe(cause);
  });

  it.each(STOP_CAUSES)("lets a stop for %s win over whatever the process did", (cause) => {
    for (const exitCode of [0, 137]) {
      const stopped = verdict({ exitCode, observed: "out-of-memory" }, { cause, reason: "why" });
      expect(stopped).toEqual({ cause, detail: "why" });
    }
  });

  it("warns of a memory kill inside a command that exits 0", () => {
    const warned = { cause: "success", detail: expect.stringContaining("memory") };
    expect(verdict({ exitCode: 0, observed: "out-of-memory" })).toEqual(warned);
  });

  it("marks refused output and a missing image as permanent", () => {
    expect(verdict({ exitCode: 0, outputError: "not JSON" })).toEqual({
      cause: "exit",
      detail: "not JSON",
      permanent: true,
    });
    expect(verdict({ observed: "launch-failed", permanent: true }).permanent).toBe(true);
  });
});

it("charges only the command's own failures", () => {
  const charged = (belowRequest: boolean) =>
    causeSchema.options.filter((cause) => isCharged(anAttempt({ cause, belowRequest })));
  expect(charged(false)).toEqual(["exit", "out-of-memory", "timeout", "missing-output"]);
  expect(charged(true)).toEqual([]);
});

it("reads the item that failed from the words of a released agent", () => {
  const evidence = { startedAt: 0, endedAt: 1, exitCode: 1, detail: "item 2 of its 5 failed: b.txt" };
  expect(causeOf(evidence, undefined, aGroup().retry, aSize()).failedItem).toEqual({ position: 2, count: 5 });
});
