import fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { Cause, EndedAttempt } from "../../../lib/model/attempt.js";
import type { Escalation, GroupSpec, RetryRule } from "../../../lib/model/job.js";
import type { Size } from "../../../lib/model/resources.js";
import { shapeOn } from "../../../lib/policy/placement/shapes.js";
import { isCharged } from "../../../lib/policy/retry/causes.js";
import { ladderOf } from "../../../lib/policy/retry/ladder.js";
import { decideRetry } from "../../../lib/policy/retry/retry.js";
import { learn } from "../../../lib/policy/sizing/learning.js";
import { type SizingInput, sizeAttempt } from "../../../lib/policy/sizing/sizing.js";
import { aCluster, aGroup, anAttempt, aSize } from "../../support/builders.js";

const GB = 1024;
const HOUR = 3600;
const OOM = "out-of-memory";
const add = (operand: number): Escalation => ({ strategy: "add", operand });
const subtract = (operand: number): Escalation => ({ strategy: "subtract", operand });
const times = (operand: number): Escalation => ({ strategy: "exponential", operand });
const maxOf = (max: Partial<Size>) => ({ limits: { min: {}, max } });

function given(
  size: Partial<Size>,
  retry: Partial<RetryRule> = {},
  rest: Partial<SizingInput> = {},
  group: Partial<GroupSpec> = {},
): SizingInput {
  const spec = aGroup({ resources: aSize(size), retry: { ...aGroup().retry, ...retry }, ...group });
  return { group: spec, attempts: [], ...maxOf({}), largestSizes: undefined, history: undefined, ...rest };
}

type Ending = Cause | Partial<EndedAttempt>;

/** Runs a task whose attempts end as told, and then succeed. */
function play(input: SizingInput, endings: Ending[] | ((size: Size) => Ending), random = 0.5) {
  const attempts: EndedAttempt[] = [];
  const reasons: string[] = [];
  const waits: number[] = [];
  for (;;) {
    const { size, belowRequest } = sizeAttempt({ ...input, attempts });
    const ending = Array.isArray(endings) ? (endings[attempts.length] ?? "success") : endings(size);
    attempts.push(
      anAttempt({ ...size, belowRequest, ...(typeof ending === "string" ? { cause: ending } : ending) }),
    );
    if (ending === "success") break;
    const decision = decideRetry({ ...input, attempts }, () => random);
    reasons.push(decision.reason);
    if (!decision.retry) break;
    waits.push(decision.waitSeconds);
  }
  const succeeded = attempts.at(-1)!.cause === "success";
  return { attempts, reasons, waits, succeeded, memory: attempts.map(({ memoryMiB }) => memoryMiB) };
}

describe("escalate: attempt", () => {
  const limits = { min: { cpus: 1, memoryMiB: 1 }, max: { cpus: 16, memoryMiB: 31 * GB } };

  it.each<["cpus" | "memory", number, Escalation, number[]]>([
    ["cpus", 16, subtract(8), [16, 8, 1]],
    ["cpus", 3, times(1.5), [3, 4, 6]],
    ["memory", 14 * GB, times(2), [14 * GB, 28 * GB, 31 * GB]],
    ["memory", 6 * GB, add(0), [6 * GB, 6 * GB, 6 * GB]],
    ["memory", 8 * GB, times(0.5), [8 * GB, 4 * GB, 2 * GB]],
    ["memory", 4 * GB, subtract(4 * GB), [4 * GB, 1, 1]],
    ["memory", 64 * GB, times(2), [31 * GB, 31 * GB, 31 * GB]],
    ["memory", 64 * GB, times(0.5), [31 * GB, 31 * GB, 16 * GB]],
    ["memory", 100, times(1.1), [100, 110, 121]],
  ])("steps %s from %d by %o", (resource, base, rule, expected) => {
    const key = resource === "cpus" ? "cpus" : "memoryMiB";
    const ladder = ladderOf(given({ [key]: base }, { escalate: "attempt", [resource]: rule }, { limits }));
    expect(ladder.map((size) => size[key])).toEqual(expected);
  });

  it("steps every strategy after a listed exit", () => {
    const retry = { escalate: "attempt" as const, exitCodes: [75], cpus: add(1), time: add(60) };
    const { attempts } = play(given({ timeSeconds: 60 }, retry), [{ cause: "exit", exitCode: 75 }]);
    expect(attempts[1]).toMatchObject({ cpus: 2, memoryMiB: 1024, timeSeconds: 120 });
  });
});

describe("escalate: cause", () => {
  it("keeps raised memory through a spot loss", () => {
    const { memory, reasons } = play(given({ memoryMiB: 128 }), [OOM, "interrupted", OOM]);
    expect(memory).toEqual([128, 256, 256, 512]);
    expect(reasons[0]).toBe("ran out of memory at 128 MiB; trying 256 MiB");
  });

  it("grows time alone, and only after a timeout", () => {
    const input = given({ timeSeconds: 27 * HOUR }, { time: times(2) }, maxOf({ timeSeconds: 48 * HOUR }));
    const { attempts, memory, reasons } = play(input, ["preempted", "timeout", "timeout"]);
    expect(attempts.map(({ timeSeconds }) => timeSeconds! / HOUR)).toEqual([27, 27, 48]);
    expect(memory).toEqual([512, 512, 512]);
    expect(reasons[2]).toBe("ran out of time at 2d, and limits allow no other time");
  });

  it.each<[SizingInput, Ending, string]>([
    [given({}), { cause: "exit", exitCode: 3 }, "exited with code 3"],
    [
      given({}, { exitCodes: [75] }),
      { cause: "exit", exitCode: 3 },
      "exited with code 3, which retry.exitCodes does not list",
    ],
    [given({}), { cause: "exit", exitCode: 139 }, "exited with code 139 (SIGSEGV: a segmentation fault)"],
    [
      given({}, { attempts: 1 }),
      { cause: OOM, failedItem: { position: 2, count: 3 } },
      "ran out of memory at 512 MiB, and retry.attempts (1) is used up; item 2 of its 3 failed; 1 later item was never tried",
    ],
    [given({ timeSeconds: 5 }), "timeout", "ran out of time at 5s, and retry.time adds no more"],
    [given({}, { memory: add(0) }), OOM, "ran out of memory at 512 MiB, and retry.memory adds no more"],
    [
      given({}, {}, maxOf({ memoryMiB: 512 })),
      OOM,
      "ran out of memory at 512 MiB, and limits allow no other size",
    ],
    [given({}, { attempts: 1 }), OOM, "ran out of memory at 512 MiB, and retry.attempts (1) is used up"],
    [given({}, { exitCodes: "any" }), { cause: "exit", permanent: true, detail: "not JSON" }, "not JSON"],
  ])("gives up with a reason (%#)", (input, ending, reason) => {
    expect(play(input, [ending])).toMatchObject({ succeeded: false, reasons: [reason] });
  });

  it("retries a listed exit at the same size until the attempts are used up", () => {
    expect(play(given({}, { exitCodes: "any" }), () => ({ cause: "exit", exitCode: 9 })).memory).toEqual([
      512, 512, 512,
    ]);
  });

  it.each([
    [4, {}, [4, 1, 1]],
    [4, { cpus: 2 }, [4, 2, 2]],
    [0.5, {}, [0.5, 0.5, 0.5]],
    [4.5, {}, [4.5, 1.5, 1]],
  ])("stops subtracting from %d cpus at the minimum of %o", (cpus, min, expected) => {
    const ladder = ladderOf(given({ cpus }, { cpus: subtract(3) }, { limits: { min, max: {} } }));
    expect(ladder.map((size) => size.cpus)).toEqual(expected);
  });

  it.each<[string, SizingInput, string[]]>([
    ["each grown from the last", given({}, { attempts: 4 }), ["1/2", "1/4", "1/8", "2/16"]],
    [
      "the largest once",
      given(
        { memoryMiB: 64 * GB },
        { attempts: 9 },
        { largestSizes: [aSize({ cpus: 16, memoryMiB: 120 * GB })] },
      ),
      ["16/64", "16/120"],
    ],
    [
      "the last that limits allow once",
      given({}, { attempts: 9 }, maxOf({ memoryMiB: 3000 })),
      ["1/2", "1/3"],
    ],
    ["one, if memory is kept", given({}, { memory: add(0) }), ["1/2"]],
  ])("tries the shapes that Fargate gives: %s", (_, input, shapes) => {
    const fargate = aCluster({ backend: { type: "fargate", spot: false, maxCpus: 16, image: "debian" } });
    const ladder = ladderOf(input, (size) => shapeOn(fargate, size)!);
    expect(ladder.map(({ cpus, memoryMiB }) => `${cpus}/${memoryMiB / GB}`)).toEqual(shapes);
  });

  it("grows past a size that a minimum or a platform had raised", () => {
    const limits = { min: { memoryMiB: 2048 }, max: {} };
    expect(play(given({}, {}, { limits }), [OOM, OOM]).memory).toEqual([2048, 4096, 8192]);
    expect(play(given({}), [{ cause: OOM, memoryMiB: 2048 }]).memory).toEqual([2048, 4096]);
  });
});

describe("the largest size on offer", () => {
  const largestSizes = [aSize({ cpus: 8, memoryMiB: 1500 }), aSize({ cpus: 1, memoryMiB: 9000 })];

  it.each(["cause", "attempt"] as const)(
    "is tried once under escalate: %s, on a node with the cpus",
    (escalate) => {
      const { memory, reasons } = play(
        given({ cpus: 2 }, { attempts: 9, escalate }, { largestSizes: largestSizes }),
        () => OOM,
      );
      expect(memory).toEqual([512, 1024, 1500]);
      expect(reasons[2]).toBe("ran out of memory at 1.46 GiB, and the largest size on offer is 1.46 GiB");
    },
  );

  it("never shrinks a request", () => {
    expect(sizeAttempt(given({ cpus: 2, memoryMiB: 2000 }, {}, { largestSizes: largestSizes })).size).toEqual(
      aSize({ cpus: 2, memoryMiB: 2000 }),
    );
  });
});

describe("the platform's faults", () => {
  it.each<[Cause, number]>([
    ["interrupted", 20],
    ["node-lost", 20],
    ["launch-failed", 5],
    ["straggler", 5],
  ])("retry %s %d times, uncharged and at one size", (cause, cap) => {
    const { memory, waits } = play(given({}, { attempts: 1, escalate: "attempt" }), () => cause, 0.999);
    expect(memory).toEqual(Array(cap + 1).fill(512));
    expect(waits[0]).toBe(0);
    expect(waits.every((wait) => Number.isInteger(wait) && wait <= 30)).toBe(true);
  });

  it("are capped apart, and preemption not at all", () => {
    const endings = [
      ...Array(20).fill("interrupted"),
      ...Array(20).fill("node-lost"),
      ...Array(200).fill("preempted"),
    ];
    expect(play(given({}, { attempts: 1 }), endings).succeeded).toBe(true);
  });

  it("back off with jitter", () => {
    const waits = (random: number) => play(given({}), Array(7).fill("interrupted"), random).waits;
    expect(waits(0)).toEqual([0, 0, 1, 2, 4, 8, 15]);
    expect(waits(0.999)).toEqual([0, 0, 2, 4, 8, 16, 30]);
  });

  it("end at once for an image that does not exist", () => {
    const { reasons } = play(given({}), () => ({
      cause: "launch-failed",
      permanent: true,
      detail: "no such image",
    }));
    expect(reasons).toEqual(["could not start, and no retry can fix it: no such image"]);
  });
});

describe("a learned size", () => {
  const history = learn(undefined, anAttempt({ peakMiB: 100 }));
  const learned = given({ memoryMiB: 4096 }, { attempts: 1 }, { history }, { sizing: "learned" });

  it("doubles twice and then quadruples up to the request, all for free", () => {
    expect(ladderOf(learned).map(({ memoryMiB }) => memoryMiB)).toEqual([137, 274, 548, 2192, 4096]);
  });

  it("is not used by a group that did not ask", () => {
    expect(sizeAttempt(given({}, {}, { history }))).toMatchObject({ size: aSize(), reason: "as requested" });
  });

  it.each<[string, Partial<EndedAttempt>]>([
    ["an exit near the limit", { cause: "exit", exitCode: 1, peakMiB: 130 }],
    ["an exit far from the limit", { cause: "exit", exitCode: 1, peakMiB: 50 }],
    ["an exit with no peak", { cause: "exit", exitCode: 134 }],
    ["refused output", { cause: "exit", exitCode: 0, permanent: true }],
    ["a timeout", { cause: "timeout", peakMiB: 50 }],
    ["a runtime's own error at a low peak", { cause: OOM, exitCode: 1, peakMiB: 50 }],
  ])("gives way to one free run at the request after %s", (_, ending) => {
    const { memory, attempts } = play(learned, () => ending);
    expect(memory).toEqual([137, 4096]);
    expect(attempts.map(isCharged)).toEqual([false, true]);
  });

  it("leaves the task all of its attempts at the request", () => {
    const input = given({ memoryMiB: 4096 }, { exitCodes: "any" }, { history }, { sizing: "learned" });
    expect(play(input, () => ({ cause: "exit", exitCode: 1 })).memory).toEqual([137, 4096, 4096, 4096]);
  });

  it("never fails a task that its request would have seen through", () => {
    const memory = fc.integer({ min: 1, max: 5000 });
    const past = fc.record({
      memoryMiB: memory,
      peakMiB: memory,
      cause: fc.constantFrom<Cause>("success", OOM),
    });
    const retry = fc.record({
      attempts: fc.integer({ min: 1, max: 4 }),
      escalate: fc.constantFrom("cause" as const, "attempt" as const),
      memory: fc.constantFrom(times(2), times(1.3), times(0.5), add(0), add(300), subtract(100)),
    });
    const property = fc.property(
      memory,
      memory,
      memory,
      memory,
      retry,
      fc.array(past),
      fc.constantFrom<Ending>(OOM, "timeout", { cause: "exit", exitCode: 1 }, { cause: OOM, exitCode: 1 }),
      (request, need, max, offer, rule, earlier, shortage) => {
        const rest = {
          ...maxOf({ memoryMiB: max }),
          largestSizes: [aSize({ memoryMiB: request + offer })],
          history: earlier
            .map((attempt, endedAt) => anAttempt({ ...attempt, endedAt }))
            .reduce(learn, undefined),
        };
        const [plain, guessed] = (["requested", "learned"] as const).map((sizing) =>
          play(given({ memoryMiB: request }, rule, rest, { sizing }), (size) =>
            size.memoryMiB < need ? shortage : "success",
          ),
        );
        expect(plain!.succeeded && !guessed!.succeeded).toBe(false);
        expect(guessed!.attempts.length).toBeLessThanOrEqual(rule.attempts + 7);
        expect(Math.max(...guessed!.memory)).toBeLessThanOrEqual(Math.min(max, request + offer));
      },
    );
    fc.assert(property, { seed: 3, numRuns: 2000 });
  });
});

describe("a manual retry", () => {
  const last = (cause: Cause, size: Partial<Size>) => ({ beforeRetry: { ...aSize(size), cause } });
  const history = learn(undefined, anAttempt({ peakMiB: 100 }));

  it.each<[string, SizingInput, number[]]>([
    [
      "goes on after a kill",
      given({ memoryMiB: 256 }, {}, last(OOM, { memoryMiB: 1024 })),
      [2048, 4096, 8192],
    ],
    ["keeps the size of any other end", given({}, {}, last("exit", { memoryMiB: 1024 })), [1024, 2048, 4096]],
    ["goes on adding", given({}, { memory: add(100) }, last(OOM, { memoryMiB: 712 })), [812, 912, 1012]],
    [
      "does not go on shrinking",
      given({}, { memory: times(0.5) }, last(OOM, { memoryMiB: 128 })),
      [512, 256, 128],
    ],
    ["returns from a learned size", given({}, {}, last("cancelled", { memoryMiB: 64 })), [512, 1024, 2048]],
    [
      "is not undercut by a learned size",
      given({}, {}, { ...last(OOM, { memoryMiB: 1024 }), history }, { sizing: "learned" }),
      [2048, 4096, 8192],
    ],
    [
      "starts from the memory that it was given",
      given({}, {}, last(OOM, { memoryMiB: 4096 }), { setByRetry: ["memoryMiB"] }),
      [512, 1024, 2048],
    ],
    [
      "tries the largest node once more",
      given({}, {}, { ...last(OOM, { memoryMiB: 1500 }), largestSizes: [aSize({ memoryMiB: 1500 })] }),
      [1500],
    ],
  ])("%s", (_, input, expected) => {
    expect(ladderOf(input).map(({ memoryMiB }) => memoryMiB)).toEqual(expected);
  });

  it("goes on from the last time limit, and keeps the memory that was reached", () => {
    const input = given(
      { timeSeconds: 60 },
      { time: times(2) },
      last("timeout", { timeSeconds: 240, memoryMiB: 1024 }),
    );
    expect(sizeAttempt(input).size).toEqual(aSize({ timeSeconds: 480, memoryMiB: 1024 }));
  });
});
