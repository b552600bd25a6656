import { describe, expect, it } from "vitest";
import { cancel } from "../../lib/scheduler/api/job-control.js";
import { logs } from "../../lib/scheduler/api/logs.js";
import { closingLine } from "./fakes/aws.js";
import { Refusal } from "./fakes/service.js";
import { CALLER, DESCRIBE, PLATFORMS, type Rig, rigOn, STOP } from "./rig.js";

const OOM = "OutOfMemoryError: Container killed due to memory usage";
const throttled = () => new Refusal("ThrottlingException", "Rate exceeded");

async function cancelJob(rig: Rig) {
  await cancel(rig.services, { job: rig.job }, CALLER);
  await rig.quiet();
}

describe.each(PLATFORMS)("how an attempt on %s ends", (platform) => {
  const failedStart = (reason: string) => ({
    stopCode: "TaskFailedToStart",
    statusReason: "Task failed to start",
    reason,
  });

  it("is a success with its output, though a sidecar was killed, and leaves nothing booked", async () => {
    const rig = await rigOn(platform);
    const container = await rig.submit();
    await rig.hear(rig.aws.succeed(container, '{"reads":120}'));
    expect(await rig.task()).toMatchObject({ outcome: { state: "succeeded" }, output: '{"reads":120}' });
    await rig.sweep();
    expect(await rig.services.store.ledgers.all()).toEqual([]);
  });

  it("is out of memory by the reason whatever the exit code, and only that task runs again", async () => {
    const rig = await rigOn(platform);
    const first = await rig.submit({ count: 2, resources: { memory: "2 GB" } });
    await rig.hear(rig.aws.end(first, { exitCode: 2, reason: OOM }));
    expect(await rig.causes(Number(first.variables.DROVER_FIRST))).toEqual(["out-of-memory", undefined]);
    expect(rig.aws.launched.map(({ memoryMiB }) => memoryMiB)).toEqual([2048, 2048, 4096]);
  });

  it("is a success with a warning when it exits 0 with that reason", async () => {
    const rig = await rigOn(platform);
    await rig.hear(rig.aws.succeed(await rig.submit(), "", { reason: OOM }));
    expect((await rig.task()).attempts).toMatchObject([
      { cause: "success", detail: expect.stringContaining("memory") },
    ]);
  });

  it("ran out of memory if the end of its log says so, though the log lags", async () => {
    const rig = await rigOn(platform);
    const first = await rig.submit({ resources: { memory: "2 GB" } });
    rig.aws.end(first, { exitCode: 1 }, ["starting"]);
    await rig.sweep(1);
    expect(await rig.causes()).toEqual([undefined]);
    const trace = ["java.lang.OutOfMemoryError: Java heap space", ...Array(1024).fill("\tat a.b(C.java:1)")];
    rig.aws.streams.get(first.logStream)!.push(...trace, closingLine(first).replace(" done ", " failed 1 1"));
    await rig.sweep(1);
    expect(await rig.causes()).toEqual(["out-of-memory", undefined]);
    expect(rig.aws.launched.map(({ memoryMiB }) => memoryMiB)).toEqual([2048, 4096]);
  });

  it("is no success without an exit code: a missing image fails at once, and dependents do not run", async () => {
    const rig = await rigOn(platform);
    const container = await rig.submit({}, { name: "next", command: "true", dependsOn: ["work"] });
    await rig.hear(rig.aws.end(container, failedStart("CannotPullContainerError: nosuch:latest: not found")));
    expect((await rig.task()).outcome).toMatchObject({
      state: "failed",
      reason: expect.stringContaining("nosuch:latest"),
    });
    expect(rig.aws.launched).toHaveLength(1);
  });

  it.each([
    ["launch-failed", failedStart("CannotPullContainerError: context canceled")],
    [
      "interrupted",
      { exitCode: 137, stopCode: "SpotInterruption", statusReason: "Your Spot Task was interrupted." },
    ],
    ["interrupted", { stopCode: "TerminationNotice", statusReason: "Host EC2 (instance i-1) terminated." }],
  ])("is %s, and runs again at the same size with no attempt charged", async (cause, ending) => {
    const rig = await rigOn(platform);
    await rig.hear(rig.aws.end(await rig.submit({ retry: { attempts: 1 } }), ending));
    expect(await rig.causes()).toEqual([cause, undefined]);
    expect(rig.aws.launched[1]!.memoryMiB).toBe(rig.aws.launched[0]!.memoryMiB);
  });

  it("is node-lost, not out of memory, when somebody else stops it", async () => {
    const rig = await rigOn(platform);
    const container = await rig.submit();
    rig.aws.stop(container.id, "stopped from the console");
    await rig.hear(rig.aws.end(container, { exitCode: 137 }));
    expect((await rig.task()).attempts[0]).toMatchObject({
      cause: "node-lost",
      detail: "stopped from the console",
    });
  });

  it("keeps the cause recorded before the kill, and its booking until the exit is confirmed", async () => {
    const rig = await rigOn(platform);
    const container = await rig.submit();
    await rig.hear(rig.aws.begin(container));
    await cancelJob(rig);
    await rig.sweep();
    expect([container.stopReason, rig.aws.callsTo(STOP[platform]).length]).toEqual([
      "the task was cancelled",
      1,
    ]);
    expect([await rig.causes(), await rig.booked()]).toEqual([[undefined], 1]);
    await rig.hear(rig.aws.end(container, { exitCode: 137 }));
    expect([await rig.causes(), await rig.booked()]).toEqual([["cancelled"], 0]);
  });

  it("is stopped by the sweeper when the first stop was throttled", async () => {
    const rig = await rigOn(platform);
    const container = await rig.submit();
    rig.aws.intercept(STOP[platform], throttled, 2);
    await cancelJob(rig);
    expect(container.stopReason).toBeUndefined();
    await rig.sweep();
    expect(container.stopReason).toBe("the task was cancelled");
  });

  it("is a timeout when it outlives the wrapper's limit, counted from its start, and only time grows", async () => {
    const rig = await rigOn(platform);
    const container = await rig.submit({
      resources: { time: "10m" },
      retry: { time: { strategy: "add", operand: "5m" } },
    });
    await rig.sweep(3600);
    rig.aws.begin(container);
    await rig.sweep(600);
    expect(container.stopReason).toBeUndefined();
    await rig.sweep();
    expect(container.stopReason).toBe("it ran past its 10m");
    await rig.hear(rig.aws.end(container, { exitCode: 137 }));
    expect((await rig.task()).attempts).toMatchObject([
      { cause: "timeout", timeSeconds: 600 },
      { timeSeconds: 900, memoryMiB: container.memoryMiB },
    ]);
  });

  it("is not changed by late, repeated and reordered events, nor is the next attempt", async () => {
    const rig = await rigOn(platform);
    const first = await rig.submit();
    const events = [
      rig.aws.eventOf(first),
      rig.aws.begin(first),
      rig.aws.end(first, { exitCode: 137, reason: OOM }),
    ];
    await rig.hear(events[2]);
    const before = await rig.task();
    await rig.hear(...events.toReversed(), ...events);
    expect([await rig.task(), await rig.booked()]).toEqual([before, 1]);
    expect([rig.aws.launched.length, rig.aws.callsTo(STOP[platform])]).toEqual([2, []]);
  });

  it("is found by the sweeper when its events are lost, even after its cluster is removed", async () => {
    const rig = await rigOn(platform);
    const container = await rig.submit();
    await rig.configure({ clusters: [{ name: "lab", backend: { type: "agents" } }] });
    await rig.sweep();
    rig.aws.succeed(container);
    await rig.sweep();
    expect([await rig.causes(), await rig.booked(), container.stopReason]).toEqual([
      ["success"],
      0,
      undefined,
    ]);
  });

  it("is not lost while a new container does not show, until the grace is over", async () => {
    const rig = await rigOn(platform);
    const container = await rig.submit();
    for (const hidden of [true, true, true, false, true, true, true, true, true, true]) {
      container.hidden = hidden;
      await rig.sweep();
    }
    expect([await rig.causes(), rig.aws.launched.length]).toEqual([[undefined], 1]);
    await rig.sweep();
    expect(await rig.causes()).toEqual(["node-lost", undefined]);
    expect(container.stopReason).toMatch(/has not shown it for 6m/);
  });

  it("waits for a log that lags or is throttled, and never calls an exit 0 that it cannot vouch for a success", async () => {
    const rig = await rigOn(platform);
    await rig.submit({ count: 2 });
    const [lagging, silent] = rig.aws.launched.toSorted((a, b) => a.name.localeCompare(b.name));
    for (const container of [lagging!, silent!]) rig.aws.end(container, { exitCode: 0 }, ["a line"]);
    await rig.sweep();
    expect([await rig.causes(0), await rig.causes(1)]).toEqual([[undefined], [undefined]]);
    rig.aws.streams.get(lagging!.logStream)!.push(closingLine(lagging!, "7"));
    rig.aws.intercept("GetLogEvents", throttled, 6);
    await rig.sweep(300);
    expect([await rig.causes(0), await rig.causes(1)]).toEqual([[undefined], [undefined]]);
    await rig.sweep();
    expect((await rig.task(0)).output).toBe("7");
    expect((await rig.task(1)).outcome).toMatchObject({
      state: "failed",
      reason: expect.stringContaining("ENTRYPOINT"),
    });
  });

  it("is polled by the hundred", async () => {
    const rig = await rigOn(platform);
    await rig.burst(101);
    rig.aws.calls.length = 0;
    await rig.sweep();
    expect(
      rig.aws.calls.map(({ operation, request }) => [operation, (request.tasks ?? request.jobs).length]),
    ).toEqual([
      [DESCRIBE[platform], 100],
      [DESCRIBE[platform], 1],
    ]);
  });

  it("has a log that is read page by page, without the closing line", async () => {
    const rig = await rigOn(platform);
    const container = await rig.submit();
    const read = (after?: string) =>
      logs(rig.services, { job: rig.job, group: "work", index: 0, after }, CALLER);
    let page = await read();
    expect(page).toMatchObject({ pieces: [], complete: false });

    const lines = Array.from({ length: 250 }, (_, at) => `line ${at}`);
    await rig.hear(rig.aws.end(container, { exitCode: 0 }, [...lines, closingLine(container)]));
    const pages: string[] = [];
    while (!page.complete) {
      page = await read(page.next);
      pages.push(atob(page.pieces[0]!.data));
    }
    expect([pages.length, pages.join("")]).toEqual([3, `${lines.join("\n")}\n`]);
    await expect(read("nonsense")).rejects.toThrow("after: pass an earlier page's next");
  });
});

it("takes a 137 with Batch's timeout reason for a timeout", async () => {
  const rig = await rigOn("batch");
  const job = await rig.submit({ resources: { time: "10s" } });
  expect(job.request.timeout).toEqual({ attemptDurationSeconds: 70 });
  await rig.hear(rig.aws.end(job, { exitCode: 137, statusReason: "Job attempt duration exceeded timeout" }));
  expect(await rig.causes()).toEqual(["timeout"]);
});

it("leaves alone a task that somebody else started in the cluster", async () => {
  const rig = await rigOn("fargate");
  const stranger = { ...(await rig.submit()), id: "other", name: "ecs-svc/1" };
  rig.aws.calls.length = 0;
  await rig.hear(rig.aws.begin(stranger));
  expect(rig.aws.calls).toEqual([]);
});
