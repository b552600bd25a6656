/** @module-tag long */
import { execFileSync } from "node:child_process";
import { afterAll, describe, expect, it } from "vitest";
import { has } from "../agent/fake-scheduler.js";
import { hasPodman, setUpPodman } from "../support/podman.js";
import { causes, node, served } from "../support/served.js";

const HOLD = `public class Hold {
  public static void main(String[] args) {
    byte[][] blocks = new byte[Integer.parseInt(args[0]) * 32][];
    for (int at = 0; at < blocks.length; at++) blocks[at] = new byte[32 * 1024];
    System.out.println(blocks.length);
  }
}`;

describe.each(["the best means at hand", "sampling"])("with memory held by %s", (means) => {
  const drover = served(
    { localNodes: [node("n1", 2)] },
    {
      prepare: (box) => {
        Object.assign(box.env, means === "sampling" && { DROVER_MEMORY_CONTROL: means });
        if (has("javac")) execFileSync("javac", [box.write("Hold.java", HOLD)]);
      },
    },
  );

  it.skipIf(!has("javac"))("gives Java more memory when its heap runs out", async () => {
    const { tasks } = await drover.run({
      groups: [{ name: "heap", command: "java -cp . Hold 400", resources: { memory: "512 MB" } }],
    });
    expect(tasks[0]?.state).toBe("succeeded");
    expect(tasks[0]?.attempts[0]).toMatchObject({
      cause: "out-of-memory",
      detail: expect.stringContaining("OutOfMemoryError"),
    });
  });

  it.skipIf(!has("javac"))(
    "fails no Java task for a learned size, and fails at most one attempt",
    async () => {
      const group = { name: "learned", count: 4, maxRunning: 1, sizing: "learned", retry: { attempts: 1 } };
      const { counts, tasks } = await drover.run({
        groups: [{ ...group, command: "java -cp . Hold 150", resources: { memory: "2 GB" } }],
      });
      expect(counts).toEqual({ succeeded: 4 });
      expect(tasks.flatMap(causes).length).toBeLessThanOrEqual(5);
    },
  );

  // Each command is allowed less than it needs in its first attempt, and enough in its second.
  const capped = (command: string) => `[ "$DROVER_ATTEMPT" = 2 ] || ulimit -v 200000; ${command}`;
  it.for([
    ["python3", capped("python3 -c 'bytearray(300 << 20)'")],
    ["perl", capped(`perl -e '$n = 150 << 20; $a = "x" x $n; $b = "y" x $n'`)],
    ["dd", capped("dd if=/dev/zero of=/dev/null bs=300M count=1")],
    [
      "node",
      `"${process.execPath}" --max-old-space-size=$((DROVER_ATTEMPT ** 4 * 20)) -e 'Array.from({ length: 2e6 }, () => ({}))'`,
    ],
  ] as const)("recognises the error of %s", async ([program, command], { skip }) => {
    skip(!has(program));
    const { tasks } = await drover.run({ groups: [{ name: "short", command }] });
    expect(causes(tasks[0]!)).toEqual(["out-of-memory", "success"]);
  });
});

describe.skipIf(!hasPodman)("in a container", () => {
  let podman: Awaited<ReturnType<typeof setUpPodman>>;
  afterAll(() => podman.remove());
  const drover = served(
    {
      clusters: [{ name: "local", backend: { type: "agents", containers: true } }],
      localNodes: [node("n1", 2)],
    },
    {
      prepare: async (box) => {
        podman = await setUpPodman();
        Object.assign(box.env, podman.env);
      },
    },
  );

  it("recognises the group's own text", async () => {
    const command = '[ "$DROVER_MEMORY_MIB" = 1024 ] || { echo "k-mer table is full" >&2; exit 2; }';
    const { tasks } = await drover.run({
      groups: [
        { name: "own", image: podman.image, command, retry: { outOfMemoryOutput: ["table is full"] } },
      ],
    });
    expect(causes(tasks[0]!)).toEqual(["out-of-memory", "success"]);
  });
});
