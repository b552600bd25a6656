/** @module-tag long */
import { describe, expect, it } from "vitest";
import { allocating, causes, node, served } from "../support/served.js";

describe.each(["the best means at hand", "sampling"])("memory held by %s", (means) => {
  const drover = served(
    { localNodes: [node("n1", 4)] },
    { prepare: (box) => Object.assign(box.env, means === "sampling" && { DROVER_MEMORY_CONTROL: means }) },
  );

  it("runs a task that needs 300 MiB at 128, 256 and 512", async () => {
    const { tasks } = await drover.run({
      groups: [{ name: "hungry", command: allocating(300), resources: { memory: "128 MB" } }],
    });
    expect(tasks[0]?.attempts).toMatchObject([
      { number: 1, memoryMiB: 128, cause: "out-of-memory", charged: true },
      { number: 2, memoryMiB: 256, cause: "out-of-memory" },
      { number: 3, memoryMiB: 512, cause: "success", exitCode: 0 },
    ]);
    expect(tasks[0]?.attempts[2]?.peakMiB).toBeGreaterThan(300);
  });
});

describe("sizes", () => {
  const drover = served({
    localNodes: [node("n1", 4)],
    users: [{ name: "capped", quota: { memory: "300 MB" } }],
  });

  it("teaches 40 tasks that each need 1.5 times their request with at most 8 kills", async () => {
    // BusyBox and GNU both hold a whole block, so this peaks at 48 MiB and costs almost no time.
    const command = "dd if=/dev/zero bs=48M count=1 2>/dev/null | (sleep 0.2; cat >/dev/null)";
    const { counts, groups } = await drover.run({
      groups: [{ name: "learner", count: 40, command, sizing: "learned", resources: { memory: "32 MB" } }],
    });
    expect(counts).toEqual({ succeeded: 40 });
    expect(groups[0]?.causes["out-of-memory"]).toBeGreaterThan(0);
    expect(groups[0]?.causes["out-of-memory"]).toBeLessThanOrEqual(8);
  });

  it("learns from an earlier job, charges no kill below the request, and starts anew for a new command", async () => {
    const job = (need: number, comment = "") => ({
      name: "nightly",
      groups: [
        {
          name: "work",
          command: `dd if=/dev/zero bs="$NEED"M count=1 2>/dev/null | (sleep 0.3; cat >/dev/null) ${comment}`,
          env: { NEED: need },
          sizing: "learned",
          retry: { attempts: 1 },
        },
      ],
    });
    const attemptsOf = async (document: unknown) => (await drover.run(document)).tasks[0]!.attempts;

    expect(await attemptsOf(job(20))).toMatchObject([{ memoryMiB: 512 }]);
    const [learned, ...later] = await attemptsOf(job(150));
    expect(learned).toMatchObject({
      cause: "out-of-memory",
      charged: false,
      sizeReason: expect.stringMatching(/learned/),
    });
    expect(learned?.memoryMiB).toBeLessThan(100);
    expect(later.at(-1)?.cause).toBe("success");
    expect(await attemptsOf(job(20, "# changed"))).toMatchObject([{ memoryMiB: 512 }]);
  });

  it("goes on from the last size at a manual retry, unless that retry sets the memory", async () => {
    const retry = { attempts: 2, outOfMemoryCodes: [52] };
    const { id } = await drover.run({
      groups: [
        { name: "again", command: "exit 52", resources: { memory: "64 MB" }, sizing: "learned", retry },
      ],
    });
    for (const resources of [undefined, { memory: "100 MB" }, undefined, { memory: "100 MB" }]) {
      await drover.client.call("retry", { job: id, resources });
      await drover.client.wait(id);
    }
    const { tasks } = await drover.finish(id);
    expect(tasks[0]?.attempts.map(({ memoryMiB }) => memoryMiB)).toEqual([
      64, 128, 256, 512, 100, 200, 400, 800, 100, 200,
    ]);
  });

  it("starts a task at its request when its siblings exited at once", async () => {
    const command = '[ "$DROVER_INDEX" != 3 ] || dd if=/dev/zero bs=100M count=1 of=/dev/null';
    const { tasks } = await drover.run({
      groups: [{ name: "resumed", count: 4, maxRunning: 1, command, sizing: "learned" }],
    });
    expect(tasks[3]?.attempts).toMatchObject([{ memoryMiB: 512, cause: "success" }]);
  });

  it("reruns a failure at a learned size at the request, and sends the siblings there", async () => {
    const command = `[ "$DROVER_MEMORY_MIB" -ge 400 ]; dd if=/dev/zero bs=70M count=1 2>/dev/null | (sleep 0.3; cat >/dev/null)`;
    const { tasks } = await drover.run({
      groups: [{ name: "heap", count: 3, maxRunning: 1, command, sizing: "learned", retry: { attempts: 1 } }],
    });
    expect(tasks.map(causes)).toEqual([["success"], ["exit", "success"], ["success"]]);
    expect(tasks[1]?.attempts).toMatchObject([{ charged: false }, { memoryMiB: 512 }]);
  });

  it("grows only the time after a timeout", async () => {
    const { tasks } = await drover.run({
      groups: [
        {
          name: "slow",
          command: '[ "$DROVER_ATTEMPT" = 2 ] || sleep 600',
          resources: { time: "1s" },
          retry: { time: { strategy: "add", operand: "1h" } },
        },
      ],
    });
    expect(tasks[0]?.attempts).toMatchObject([
      { cause: "timeout", timeSeconds: 1, memoryMiB: 512 },
      { cause: "success", timeSeconds: 3601, memoryMiB: 512 },
    ]);
  });

  it("stops growing at the user's quota, tries that once, and says why it gave up", async () => {
    const { tasks } = await drover.run({
      user: "capped",
      groups: [
        {
          name: "greedy",
          command: "exit 52",
          resources: { memory: "200 MB" },
          retry: { attempts: 9, outOfMemoryCodes: [52] },
        },
      ],
    });
    expect(tasks[0]?.attempts.map(({ memoryMiB }) => memoryMiB)).toEqual([200, 300]);
    expect(causes(tasks[0]!)).toEqual(["out-of-memory", "out-of-memory"]);
    expect(tasks[0]?.reason).toMatch(/300 MiB/);
  });
});
