import { existsSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { simulateSizing } from "../../lib/simulate/sizing.js";
import { readTrace, type TracedTask } from "../../lib/simulate/sizing-trace.js";
import { sandbox } from "../support/drover.js";

const HOUR = 3_600_000;
const TRACES = "../shared/data/traces";
const HEADER = "process\tstatus\tmemory\tstart\tcomplete\trealtime\tpeak_rss";
const read = (...lines: string[]) => readTrace(sandbox().write("trace.txt", lines.join("\n")));

function aTask(hour: number, peakMiB: number, process = "a"): TracedTask {
  return {
    process,
    requestMiB: 1024,
    peakMiB,
    start: hour * HOUR,
    complete: (hour + 1) * HOUR,
    realtime: HOUR,
  };
}

describe("simulateSizing", () => {
  it("knows only the tasks of the same process that completed earlier", () => {
    const { learned } = simulateSizing([aTask(0, 100), aTask(0.5, 100), aTask(1, 100), aTask(5, 100, "b")]);
    expect(learned).toEqual({ allocatedGiBHours: 4, outOfMemory: 0 });
  });

  it("charges a kill for the whole run, and retries", () => {
    expect(simulateSizing([aTask(2, 200), aTask(0, 100)])).toMatchObject({
      usedGiBHours: 300 / 1024,
      requested: { allocatedGiBHours: 2, outOfMemory: 0 },
      learned: { allocatedGiBHours: (1024 + 137 + 274) / 1024, outOfMemory: 1 },
    });
  });

  it("kills only the first wave of tasks that all outgrow their request", () => {
    const tasks = Array.from({ length: 40 }, (_, at) => aTask(2 * Math.floor(at / 4), 1536 + (at % 7)));
    expect(simulateSizing(tasks)).toMatchObject({
      requested: { outOfMemory: 40 },
      learned: { outOfMemory: 4 },
    });
  });
});

describe("readTrace", () => {
  const task = {
    process: "A:b",
    requestMiB: 2048,
    peakMiB: 1.5,
    start: 60_000,
    complete: 150_000,
    realtime: 90_000,
  };

  it.each([
    ["raw values", HEADER, "A:b\tCOMPLETED\t2147483648\t60000\t150000\t90000\t1572864"],
    ["grouped digits", HEADER, "A:b\tCOMPLETED\t2,147,483,648\t60.000\t150 000\t90.000\t1.572.864"],
    [
      "human units",
      HEADER,
      "A:b\tCACHED\t2 GB\t1970-01-01 00:01:00.000\t1970-01-01 00:02:30\t1m 30s\t1.5 MB",
    ],
    [
      "the default columns and memory",
      "name,submit,duration,realtime,peak_rss,memory",
      "A:b (x (1)),1970-01-01 00:00:30,2m,1m 30s,1.5 MB,2 GB",
    ],
  ])("reads %s", async (_, header, row) => {
    expect(await read(header, row)).toEqual({ tasks: [task], leftOut: 0 });
  });

  it("leaves out rows that failed or were not measured", async () => {
    const rows = [
      "a\tFAILED\t1 GB\t1\t-\t1\t1",
      "a\tCOMPLETED\t-\t1\t2\t1\t1",
      "a\tCOMPLETED\t1 GB\t1\t2\t1\t0",
    ];
    expect(await read(HEADER, ...rows)).toMatchObject({ tasks: [{ peakMiB: 0 }], leftOut: 2 });
  });

  it.each(["-", "0", "0 B"])("assumes the default request if every task's memory is %s", async (memory) => {
    const rows = [`a\tCOMPLETED\t${memory}\t1\t2\t1\t1`, `a\tCACHED\t${memory}\t-\t-\t1\t1`];
    expect(await read(HEADER, ...rows)).toMatchObject({
      tasks: [{ requestMiB: 512 }],
      leftOut: 1,
      assumedRequestMiB: 512,
    });
  });

  it.each(["process", "start", "complete", "realtime", "peak_rss"])("says how to add %s", async (column) => {
    await expect(read(HEADER.replace(column, "other"))).rejects.toThrow(
      `has no column "${column}": add it to trace.fields`,
    );
  });

  it.each([
    ["a\tCOMPLETED\tlots\t1\t2\t1\t1", ':2: memory: "lots" is not a size'],
    ["a\tCOMPLETED\t1 GB\t1\t2\t-5\t1", ':2: realtime: "-5" is not a duration'],
    ["a\tCOMPLETED\t1 GB\t01/02/2024 10:00\t2\t1\t1", ':2: start: "01/02/2024 10:00" is not a time'],
    ["a\tCOMPLETED\t1 GB\t1.7193E+12\t2\t1\t1", "was rounded by a spreadsheet"],
    ["a\tFAILED\t1 GB\t1\t2\t1\t1", "has no completed task"],
  ])("refuses %j", async (row, message) => {
    await expect(read(HEADER, row)).rejects.toThrow(message);
  });
});

it("prints a table by process, or JSON", async () => {
  const box = sandbox();
  box.write(
    "t.txt",
    `${HEADER}\nW:sort\tCOMPLETED\t4 GB\t0\t1\t1h\t1 GB\nW:sort\tCOMPLETED\t4 GB\t2\t3\t1h\t1 GB\n`,
  );
  expect((await box.drover("simulate", "sizing", "t.txt")).stdout).toMatch(
    /^sort +2 +2\.0 +8\.0 +5\.1 +36% +0$/m,
  );
  const { json } = await box.json("simulate", "sizing", "t.txt");
  expect(json).toMatchObject({
    tasks: 2,
    usedGiBHours: 2,
    requested: { allocatedGiBHours: 8, outOfMemory: 0 },
  });
});

it("shows used and learned memory for a trace with no requests, and compares with none", async () => {
  const box = sandbox();
  const rows = ["10:00", "12:00"].map(
    (time) => `cut (x)\tCOMPLETED\t2025-01-01 ${time}:00.000\t1h 1m\t1h\t256 MB`,
  );
  box.write("t.txt", ["name\tstatus\tsubmit\tduration\trealtime\tpeak_rss", ...rows].join("\n"));
  const { stdout } = await box.drover("simulate", "sizing", "t.txt");
  expect(stdout).toMatch(/^PROCESS +TASKS +USED +LEARNED +KILLS\ncut +2 +0\.5 +0\.8 +0$/m);
  expect(stdout).toContain("The trace records no requests");
  const { json } = await box.json("simulate", "sizing", "t.txt");
  expect(json).toMatchObject({ usedGiBHours: 0.5, processes: [{ learned: { outOfMemory: 0 } }] });
  expect(JSON.stringify(json)).not.toContain("requested");
});

it("shows the figures of a trace that took seconds", async () => {
  const box = sandbox();
  box.write("t.txt", `${HEADER}\ncut\tCOMPLETED\t2 GB\t0\t1\t18s\t1 GB\n`);
  expect((await box.drover("simulate", "sizing", "t.txt")).stdout).toMatch(/^cut +1 +0\.0050 +0\.0100 /m);
});

describe.skipIf(!existsSync(TRACES))("on recorded traces", () => {
  const simulate = async (name: string) => simulateSizing((await readTrace(`${TRACES}/${name}.tsv`)).tasks);

  it("allocates under 0.6 of the request, with under 1 kill in 100", async () => {
    const results = await Promise.all(["eager", "rnaseq", "iwd"].map(simulate));
    expect(results.map(({ requested }) => requested.allocatedGiBHours.toFixed(1))).toEqual([
      "8075.8",
      "2515.4",
      "35.0",
    ]);
    const product = results.reduce(
      (all, one) => (all * one.learned.allocatedGiBHours) / one.requested.allocatedGiBHours,
      1,
    );
    const kills = results.reduce((all, one) => all + one.learned.outOfMemory, 0);
    expect(Math.cbrt(product)).toBeLessThan(0.6);
    expect(kills / results.reduce((all, one) => all + one.tasks, 0)).toBeLessThan(0.01);
  });

  it("allocates no more than requests that were already tight", async () => {
    const { learned, requested } = await simulate("rangeland");
    expect(learned.allocatedGiBHours).toBeLessThan(requested.allocatedGiBHours);
  });
});
