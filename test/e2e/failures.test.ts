import { chmodSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { causes, node, served } from "../support/served.js";

const drover = served({ localNodes: [node("n1", 4)] });
const unwrapped = (text: string) => text.replace(/\s+/g, " ");

describe("a failed task", () => {
  let job: Awaited<ReturnType<typeof drover.run>>;
  const task = (name: string) => job.tasks.find(({ group }) => group === name)!;

  beforeAll(async () => {
    drover.box.write("windows.sh", "#!/bin/sh\r\necho hello\r\n");
    chmodSync(join(drover.box.folder, "windows.sh"), 0o755);
    const commands = {
      "-plain": `echo 'no reads'; printf '\\r%s of 3000, on a line that is long enough' $(seq 3000); exit 3`,
      pipe: "seq 1000000 | head -1",
      abort: "kill -ABRT $$",
      windows: "./windows.sh",
      heap: `[ "$DROVER_MEMORY_MIB" = 1024 ] || { echo 'Error: cannot allocate vector of size 1 Gb'; exit 1; }`,
    };
    job = await drover.run({
      groups: Object.entries(commands).map(([name, command]) => ({ name, command })),
    });
  });

  it("is explained by its exit code's meaning", () => {
    expect(task("-plain").reason).toBe("exited with code 3");
    expect(task("pipe").reason).toMatch(/^exited with code 141 \(SIGPIPE.*pipefail/);
    expect(task("abort").reason).toMatch(/^exited with code 134 \(SIGABRT/);
    expect(task("windows").reason).toContain("Windows (CRLF) line ends");
  });

  it("gets more memory if its output says that it ran out", () => {
    expect(causes(task("heap"))).toEqual(["out-of-memory", "success"]);
  });

  it("is reported with its last lines, and a command that prints the rest", async () => {
    const { stdout } = await drover.box.drover("status", job.id);
    expect(stdout).toContain("exited with code 3\n    | no reads\n    | 3000 of 3000,");
    const words = /Read its output: drover (.*)/.exec(stdout)![1]!.split(" ");
    expect((await drover.box.drover(...words)).stdout).toMatch(/^no reads/);
  });
});

it("names the item that failed in a chunk, those never tried, and those that a skip drops", async () => {
  const items = Array.from({ length: 12 }, (_, at) => `file-${at}`);
  const { id, tasks } = await drover.run({
    groups: [{ name: "sum", items, chunk: 5, command: '[ "$DROVER_ITEM" != file-6 ]' }],
  });
  expect(tasks[1]).toMatchObject({
    item: "file-5",
    failedItem: { item: "file-6", position: 2, count: 5 },
    reason: "exited with code 1; item 2 of its 5 failed: file-6; 3 later items were never tried",
  });
  expect(unwrapped((await drover.box.drover("skip", id)).stdout)).toContain(
    "Skipped 1 task, which drops 4 items.",
  );
});

it("names the item at which a chunk ran out of time", async () => {
  const { tasks } = await drover.run({
    groups: [
      {
        name: "slow",
        items: ["600", "0"],
        chunk: 2,
        command: 'sleep "$DROVER_ITEM"',
        resources: { time: "1s" },
      },
    ],
  });
  expect(tasks[0]?.reason).toMatch(/^ran out of time.*item 1 of its 2 failed; 1 later item was never tried$/);
});
