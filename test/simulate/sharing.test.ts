import { existsSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { simulateSharing } from "../../lib/simulate/sharing.js";
import { readWorkloadLog } from "../../lib/simulate/sharing-file.js";
import { aConfig } from "../support/builders.js";

const KTH = "../shared/data/swf/KTH-SP2-1996.swf";

function logged(user: string, submittedAt: number, cpus: number, runtime: number, timeLimit = runtime) {
  return { user, submittedAt, cpus, runtime, timeLimit };
}

describe("simulateSharing", () => {
  it.each([
    [50, 99],
    [500, 90 + 99],
  ])("backfills by the time limit (%i s), never by the real run time", (timeLimit, waited) => {
    const log = [logged("a", 0, 4, 100), logged("b", 1, 8, 10), logged("c", 20, 4, 5, timeLimit)];
    expect(simulateSharing(log, 8, aConfig())).toMatchObject({ finished: 3, meanWaitSeconds: waited / 3 });
  });

  it("runs a preempted job again from its start, and counts both waits", () => {
    const log = [logged("a", 0, 1, 1000), logged("a", 5, 1, 1000), logged("b", 10, 1, 100)];
    const config = aConfig({ preemption: { enabled: true, minRuntimeSeconds: 60 } });
    expect(simulateSharing(log, 2, config)).toEqual({
      jobs: 3,
      finished: 3,
      meanWaitSeconds: (100 + 50) / 3,
      maxWaitSeconds: 100,
      preemptions: 1,
    });
  });

  it("ends when a job can never start", () => {
    const config = aConfig({ users: [{ name: "b", quota: { cpus: 1 }, allotmentMiB: 0 }] });
    const log = [logged("a", 0, 9, 10), logged("b", 0, 2, 10), logged("c", 0, 2, 10)];
    expect(simulateSharing(log, 8, config)).toMatchObject({ jobs: 3, finished: 1, maxWaitSeconds: 0 });
  });
});

describe.skipIf(!existsSync(KTH))("the KTH log on 100 cpus", () => {
  it("finishes, with a mean wait within 6,500 s and the longest within 300,000 s", {
    tags: "long",
  }, async () => {
    const result = simulateSharing((await readWorkloadLog(KTH)).jobs, 100, aConfig());
    expect(result).toMatchObject({ jobs: 28_481, finished: 28_481, preemptions: 0 });
    expect(result.meanWaitSeconds).toBeLessThanOrEqual(6500);
    expect(result.maxWaitSeconds).toBeLessThanOrEqual(300_000);
  });
});
