import fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { GroupRuntimes } from "../../../lib/model/runtimes.js";
import { addInterventionOutcome, addSuccess, baselineAt } from "../../../lib/policy/stragglers/runtimes.js";

type Sample = { runtimeMs: number; work?: number };

function summarize(samples: Sample[], capacity: number): GroupRuntimes {
  return samples.reduce<GroupRuntimes | undefined>(
    (summary, sample) => addSuccess(summary, sample, capacity),
    undefined,
  )!;
}

const someSamples = fc.array(
  fc.record({
    runtimeMs: fc.nat(100_000_000),
    work: fc.option(fc.double({ min: 1e-6, max: 1e12, noNaN: true }), { nil: undefined }),
  }),
  { minLength: 1, maxLength: 60, size: "max" },
);

describe("a group's runtimes", () => {
  it("are exact up to the capacity", () => {
    const samples = Array.from({ length: 16 }, (_, at) => ({ runtimeMs: 1016 - at, work: at + 1 }));
    expect(baselineAt(summarize(samples, 16), 3)).toEqual({ runtimeMs: 1004, work: 14.5 });
  });

  it("never give a shorter baseline or more usual work beyond it, nor a baseline too soon", () => {
    const property = fc.property(someSamples, (samples) => {
      const [exact, bounded] = [summarize(samples, samples.length), summarize(samples, 16)];
      for (const rank of samples.keys()) {
        const [truth, estimate] = [baselineAt(exact, rank)!, baselineAt(bounded, rank)!];
        expect(estimate.runtimeMs).toBeGreaterThanOrEqual(truth.runtimeMs);
        if (truth.work) expect(estimate.work).toBeLessThanOrEqual(truth.work);
      }
      expect(baselineAt(bounded, samples.length)).toBeUndefined();
    });
    fc.assert(property, { seed: 1 });
  });

  it("do not depend on the order of the successes, and survive as JSON", () => {
    const property = fc.property(someSamples, (samples) => {
      const stored = JSON.parse(JSON.stringify(summarize(samples.toReversed(), 16)));
      expect(stored).toStrictEqual(summarize(samples, 16));
    });
    fc.assert(property, { seed: 2 });
  });

  it.each([
    [16, 1.1, 1000],
    [256, 1.011, 4000],
  ])(
    "at a capacity of %d hold 100,000 successes within a factor of %d, in %d bytes",
    (capacity, factor, bytes) => {
      const runtimeAt = (rank: number) => 10_000 + rank * 3;
      const samples = Array.from({ length: 100_000 }, (_, rank) => ({
        runtimeMs: runtimeAt(rank),
        work: runtimeAt(rank) / 7,
      }));
      const summary = summarize(samples, capacity);
      for (const rank of [0, 10_000, 50_000, 99_999]) {
        const { runtimeMs, work } = baselineAt(summary, rank)!;
        expect(runtimeMs / runtimeAt(rank)).toBeLessThan(factor);
        expect(runtimeAt(rank / 2) / 7 / work!).toBeLessThan(factor);
      }
      expect(JSON.stringify(summary).length).toBeLessThan(bytes);
    },
  );

  it("keep outcomes and successes side by side", () => {
    const summary = addInterventionOutcome(
      addSuccess(addInterventionOutcome(undefined, "faster"), { runtimeMs: 5 }, 16),
      "faster",
    );
    expect(summary).toEqual({ successes: [[5]], outcomes: { faster: 2 } });
  });
});
