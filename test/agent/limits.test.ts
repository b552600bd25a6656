import { spawnSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import { setUpCgroups } from "../../lib/agent/process/cgroup.js";
import { isRunning, setEnv, startNode } from "./fake-scheduler.js";

const node = (script: string) => `"${process.execPath}" -e '${script}'`;
const allocate = (mebibytes: number, holdMs = 0) =>
  node(`const held = Buffer.alloc(${mebibytes} * 2 ** 20, 1); setTimeout(() => held.length, ${holdMs})`);
const hasPerl = spawnSync("perl", ["-e", "1"]).status === 0;

describe.each(["cgroup", "sampling"])("by %s", (control) => {
  const check = it.skipIf(control === "cgroup" && !setUpCgroups());
  const start = async () => {
    setEnv({ DROVER_MEMORY_CONTROL: control === "sampling" ? control : "" });
    const { scheduler, logged } = await startNode();
    expect(logged[0]).toContain(`limited by ${control}`);
    return scheduler;
  };

  check("a task that needs 300 MiB is killed at 128 and 256, and succeeds at 512", async () => {
    const scheduler = await start();
    for (const memoryMiB of [128, 256]) {
      const result = await scheduler.run(allocate(300, 200), { size: { memoryMiB } });
      expect(result).toMatchObject({ observed: "out-of-memory", exitCode: 137 });
      // The samples taken after the kill must not lower the peak.
      expect(result.peakMiB).toBeGreaterThanOrEqual(memoryMiB - 1);
    }
    const { exitCode, observed, peakMiB } = await scheduler.run(allocate(300, 200), {
      size: { memoryMiB: 512 },
    });
    expect([exitCode, observed]).toEqual([0, undefined]);
    expect(peakMiB).toBeGreaterThan(300);
    expect(peakMiB).toBeLessThan(380);
  });

  check("children that are too large together end the attempt, though their shell would go on", async () => {
    const scheduler = await start();
    const command = `${allocate(80, 60_000)} & ${allocate(80, 60_000)} & sleep 60`;
    expect((await scheduler.run(command, { size: { memoryMiB: 128 } })).observed).toBe("out-of-memory");
  });

  check("the peak is the highest sample, not the last", async () => {
    const scheduler = await start();
    expect((await scheduler.run(`${allocate(100, 300)}; sleep 0.3`)).peakMiB).toBeGreaterThan(100);
  });

  check("page cache is not counted", async () => {
    const scheduler = await start();
    const command = 'head -c 100000000 /dev/zero >"$TMPDIR/big"';
    const onTmpfs = /tmpfs/.test((await scheduler.run('df -T "$TMPDIR"')).log);
    const { exitCode, peakMiB = 0 } = await scheduler.run(command);
    expect(exitCode).toBe(0);
    expect(peakMiB).toBeLessThan(onTmpfs ? 130 : 30);
  });

  check("pages that forked workers share are counted once", async ({ skip }) => {
    skip(!hasPerl || process.platform !== "linux");
    const scheduler = await start();
    const script =
      '$x = "a"; $x x= 60e6; for (1..6) { fork or do { select undef, undef, undef, 0.5; exit } } 1 while wait > 0';
    const { exitCode, peakMiB } = await scheduler.run(["perl", "-e", script], { size: { memoryMiB: 200 } });
    expect(exitCode).toBe(0);
    expect(peakMiB).toBeGreaterThan(55);
  });

  check("a kill that has nothing to do with memory is not taken for one", async () => {
    const result = await (await start()).run("kill -9 $$");
    expect([result.exitCode, result.observed, result.memoryWatched]).toEqual([137, undefined, true]);
  });

  check(
    "nothing outlives an attempt: background children, new sessions or cleared environments",
    async () => {
      const scheduler = await start();
      const escapee = node(
        `const child = require("child_process").spawn("sleep", ["60"], { detached: true, stdio: "inherit" }); console.log(child.pid); child.unref()`,
      );
      const { exitCode, log } = await scheduler.run(
        `sleep 60 & echo $!; env -i sleep 60 & echo $!; ${escapee}`,
      );
      expect(exitCode).toBe(0);
      expect(log.trim().split("\n").map(isRunning)).toEqual([false, false, false]);
    },
  );

  check("a task past its time gets SIGTERM, and has not succeeded by exiting 0", async () => {
    const scheduler = await start();
    const command = "trap 'echo tidied; exit 0' TERM; sleep 60 & wait";
    const result = await scheduler.run(command, { size: { timeSeconds: 1 } });
    expect(result).toMatchObject({ observed: "timeout", log: "tidied\n", exitCode: 137, stopped: false });
  });
});

it("a task that ignores SIGTERM is killed after the grace", async () => {
  const { scheduler } = await startNode();
  const id = scheduler.book("trap '' TERM; sleep 60 & echo $!; wait");
  const child = await scheduler.firstLine(id);
  scheduler.stops.add(id);
  expect(await scheduler.result(id)).toMatchObject({ stopped: true, exitCode: 137 });
  expect(isRunning(child)).toBe(false);
});

it("a time limit too long for one timer does not end the task at once", async () => {
  const { scheduler } = await startNode();
  expect((await scheduler.run("sleep 0.1", { size: { timeSeconds: 30 * 86_400 } })).exitCode).toBe(0);
});
