import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { fits } from "../../../lib/model/resources.js";
import { platformCapacity, shapeOn } from "../../../lib/policy/placement/shapes.js";
import { aCluster, aSize } from "../../support/builders.js";

const fargate = (maxCpus = 256) =>
  aCluster({ backend: { type: "fargate", spot: false, maxCpus, image: "i" } });
const largest = { cpus: 96, memoryMiB: 1000, gpus: 1, diskMiB: 0 };
const batch = (maxCpus = 200) =>
  aCluster({ backend: { type: "batch", jobQueue: "q", maxCpus, largest, image: "i" } });

describe("shapeOn", () => {
  it.each([
    [1, 4000, 1, 4096],
    [1, 5000, 1, 5120],
    [1, 16_384, 2, 16_384],
    [12, 512, 16, 32_768],
    [0.1, 1, 0.25, 512],
    [0.25, 1536, 0.25, 2048],
    [4, 30_721, 8, 32_768],
    [16, 122_880, 16, 122_880],
  ])("rounds %d cpus and %d MiB up to Fargate's %d and %d", (cpus, memoryMiB, givenCpus, givenMiB) => {
    expect(shapeOn(fargate(), aSize({ cpus, memoryMiB, timeSeconds: 9 }))).toEqual(
      aSize({ cpus: givenCpus, memoryMiB: givenMiB, timeSeconds: 9 }),
    );
  });

  it.each([{ cpus: 17 }, { memoryMiB: 122_881 }, { gpus: 1 }, { diskMiB: 200 * 1024 + 1 }])(
    "finds no Fargate shape for %o",
    (size) => expect(shapeOn(fargate(), aSize(size))).toBeUndefined(),
  );

  it("asks Fargate for extra disk in whole GiB", () => {
    expect(shapeOn(fargate(), aSize({ diskMiB: 20 * 1024 + 1 }))?.diskMiB).toBe(21 * 1024);
  });

  it("refuses a shape that rounding takes past maxCpus", () => {
    expect(shapeOn(fargate(6), aSize({ cpus: 4 }))?.cpus).toBe(4);
    expect(shapeOn(fargate(6), aSize({ cpus: 5 }))).toBeUndefined();
    expect(shapeOn(batch(6), aSize({ cpus: 6.5 }))).toBeUndefined();
  });

  it("gives whole vCPUs and at least 4 MiB on Batch, within its largest machine", () => {
    expect(shapeOn(batch(), aSize({ cpus: 0.5, memoryMiB: 1 }))).toEqual(aSize({ cpus: 1, memoryMiB: 4 }));
    expect(shapeOn(batch(), aSize({ memoryMiB: 1001 }))).toBeUndefined();
  });

  it("leaves a size as it is for agents", () => {
    expect(shapeOn(aCluster(), aSize({ cpus: 0.3 }))).toEqual(aSize({ cpus: 0.3 }));
  });

  it("has a shape exactly for the sizes within the pool's largest, never smaller and already rounded", () => {
    const sizes = fc.record({
      cpus: fc.integer({ min: 1, max: 200 }).map((tenths) => tenths / 10),
      memoryMiB: fc.oneof(fc.integer({ min: 1, max: 1100 }), fc.integer({ min: 1, max: 130_000 })),
      gpus: fc.constantFrom(0, 0, 0, 1),
      diskMiB: fc.oneof(fc.constant(0), fc.nat(210_000)),
    });
    fc.assert(
      fc.property(fc.constantFrom(fargate(), fargate(6), batch(), batch(7)), sizes, (cluster, size) => {
        const shape = shapeOn(cluster, size);
        expect(shape !== undefined).toBe(fits(size, platformCapacity(cluster).largest));
        if (!shape) return;
        expect(fits(size, shape) && fits(shape, platformCapacity(cluster).capacity)).toBe(true);
        expect(shapeOn(cluster, shape)).toEqual(shape);
      }),
      { numRuns: 500 },
    );
  });
});

describe("poolOf", () => {
  it("gives a Batch queue the memory and GPUs of the machines that would supply maxCpus", () => {
    expect(platformCapacity(batch())).toEqual({
      capacity: { cpus: 200, memoryMiB: 3000, gpus: 3, diskMiB: 0 },
      largest,
    });
  });
});
