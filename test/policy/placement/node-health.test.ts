import { describe, expect, it } from "vitest";
import type { EndedAttempt } from "../../../lib/model/attempt.js";
import type { NodeHealth } from "../../../lib/model/ledger.js";
import {
  addStrike,
  afterAttempt,
  blameFor,
  healthState,
  nodesToAvoid,
} from "../../../lib/policy/placement/node-health.js";
import { anAttempt } from "../../support/builders.js";

const OTHERS = { otherUsableNodes: 2 };
const ALONE = { otherUsableNodes: 0 };

function struck(ids: string, context = OTHERS, health?: NodeHealth): NodeHealth | undefined {
  return [...ids].reduce((before, id) => addStrike(before, { id, at: 1000 }, context), health);
}

function endedAt(time: number, cause: EndedAttempt["cause"]): EndedAttempt {
  return anAttempt({ cause, startedAt: time - 10, endedAt: time });
}

describe("blame", () => {
  const winner = anAttempt({ number: 3, node: "good" });
  const blamed = (attempt: Partial<EndedAttempt>) =>
    blameFor([anAttempt({ node: "bad", ...attempt }), winner]);

  it.each<Partial<EndedAttempt>>([
    { cause: "exit" },
    { cause: "launch-failed", startedAt: undefined },
    { cause: "straggler", endedAt: 3000 },
    { cause: "superseded", endedAt: 3000 },
    { cause: "timeout", endedAt: 3000 },
  ])("falls on the node for %o", (attempt) => {
    expect(blamed(attempt)).toEqual([{ node: "bad", attempt: 1 }]);
  });

  it.each<[string, Partial<EndedAttempt>]>([
    ["the task succeeded on the same node", { cause: "exit", node: "good" }],
    ["the task was given more memory", { cause: "exit", memoryMiB: 256 }],
    ["the task took as long elsewhere", { cause: "straggler" }],
    ["the task needed more time", { cause: "timeout", endedAt: 500 }],
    ["a copy lost", { cause: "superseded", speculative: true, endedAt: 3000 }],
    ["memory ran out", { cause: "out-of-memory" }],
    ["the attempt was preempted", { cause: "preempted" }],
    ["the node was lost", { cause: "node-lost" }],
  ])("falls on no node when %s", (_, attempt) => {
    expect(blamed(attempt)).toEqual([]);
  });

  it.each([
    ["a learned size that held the peak", 128, 100, 1],
    ["a size that the peak nearly filled", 128, 120, 0],
    ["a size that the peak passed", 128, 300, 0],
    ["more than the retry had", 1024, undefined, 1],
  ])("goes by what the task needed, when it failed with %s", (_, memoryMiB, peakMiB, strikes) => {
    const failed = anAttempt({ node: "bad", cause: "exit", memoryMiB });
    expect(blameFor([failed, { ...winner, peakMiB }])).toHaveLength(strikes);
  });

  it("falls once on a node, however often one task failed there", () => {
    const failures = [1, 2].map((number) => anAttempt({ number, node: "bad", cause: "exit" }));
    expect(blameFor([...failures, winner])).toHaveLength(1);
  });

  it("falls on no node for a command that fails everywhere", () => {
    expect(blameFor(["a", "b", "c"].map((node) => anAttempt({ node, cause: "exit" })))).toEqual([]);
  });
});

describe("a node's health", () => {
  it("sets it aside at the third strike, and probes it after 20 s", () => {
    expect(healthState(struck("ab"), 1000)).toEqual({ state: "up" });
    const reason = "3 tasks failed or straggled here and then succeeded elsewhere";
    expect(healthState(struck("abc"), 1000)).toEqual({ state: "set-aside", reason, until: 21_000 });
    expect(healthState(struck("abc"), 21_000)).toEqual({ state: "probing", reason });
  });

  it("counts a strike once, however often it is told", () => {
    expect(struck("ababab")).toEqual(struck("ab"));
  });

  it("never sets the last usable node aside, and stays small", () => {
    const health = struck("abcdefghijklmnop", ALONE);
    expect(healthState(health, 1000).state).toBe("up");
    expect(health?.recent).toHaveLength(6);
    expect(healthState(struck("z", OTHERS, health), 1000).state).toBe("set-aside");
  });

  it("keeps a node that has become the last in use, though its probe fails", () => {
    expect(afterAttempt(struck("abc"), endedAt(22_000, "exit"), ALONE)).toBeUndefined();
  });

  it("wears strikes down with each success, once", () => {
    const worn = afterAttempt(struck("ab"), endedAt(2000, "success"), OTHERS);
    expect(worn?.strikes).toBe(1);
    expect(afterAttempt(worn, endedAt(2000, "success"), OTHERS)).toBe(worn);
    expect(afterAttempt(worn, endedAt(3000, "success"), OTHERS)).toBeUndefined();
  });

  it("takes no notice of a failure that no success elsewhere has shown up", () => {
    const health = struck("ab");
    expect(afterAttempt(health, endedAt(2000, "exit"), OTHERS)).toBe(health);
    expect(afterAttempt(undefined, endedAt(2000, "exit"), OTHERS)).toBeUndefined();
  });

  it("restores it when a probe succeeds", () => {
    expect(afterAttempt(struck("abc"), endedAt(22_000, "success"), OTHERS)).toBeUndefined();
  });

  it("does not take earlier attempts, late strikes or a preemption for a probe's result", () => {
    const health = struck("abc");
    expect(afterAttempt(health, anAttempt({ startedAt: 500, endedAt: 22_000 }), OTHERS)).toBe(health);
    expect(afterAttempt(health, endedAt(22_000, "preempted"), OTHERS)).toBe(health);
    expect(struck("def", OTHERS, health)).toBe(health);
  });

  it("doubles the wait at each failed probe, up to five minutes", () => {
    let health = struck("abc");
    const waits = Array.from({ length: 5 }, () => {
      const probe = endedAt(healthState(health, 0).until! + 10, "exit");
      health = afterAttempt(health, probe, OTHERS);
      expect(afterAttempt(health, probe, OTHERS)).toBe(health);
      return (healthState(health, 0).until! - probe.endedAt) / 1000;
    });
    expect(waits).toEqual([40, 80, 160, 300, 300]);
  });
});

describe("the nodes to avoid", () => {
  it("are those where the task failed, straggled or is running", () => {
    const causes = ["exit", "straggler", undefined, "out-of-memory", "preempted", "exit"] as const;
    const attempts = causes.map((cause) => ({ ...anAttempt({ node: cause ?? "running" }), cause }));
    expect(nodesToAvoid(attempts)).toEqual(["exit", "straggler", "running"]);
  });
});
