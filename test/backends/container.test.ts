import { spawn } from "node:child_process";
import { once } from "node:events";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { encodeAssignment, WRAPPER_COMMAND } from "../../lib/backends/wrapper.js";
import { aSize } from "../support/builders.js";
import { hasPodman, setUpPodman } from "../support/podman.js";

// The kernel treats signals to a container's first process as it treats no other's.
describe.skipIf(!hasPodman)("the wrapper as the first process of a real container with no bash", () => {
  let podman: Awaited<ReturnType<typeof setUpPodman>>;
  beforeAll(async () => {
    podman = await setUpPodman();
    return () => podman.remove();
  });

  function start(command: string, timeSeconds?: number) {
    const assignment = {
      id: "a",
      command,
      env: {},
      runs: [{}],
      secrets: [],
      volumes: [],
      size: aSize({ timeSeconds }),
    };
    const variables = Object.entries(encodeAssignment(assignment)).map((pair) => `--env=${pair.join("=")}`);
    const [program, ...rest] = WRAPPER_COMMAND;
    const line = [
      "run",
      "--rm",
      "--pull=never",
      ...variables,
      `--entrypoint=${program}`,
      podman.image,
      ...rest,
    ];
    const child = spawn("podman", line, {
      env: { ...process.env, ...podman.env },
      stdio: ["ignore", "pipe", "ignore"],
    });
    let printed = "";
    child.stdout.on("data", (chunk) => {
      printed += chunk;
    });
    const ended = once(child, "close").then(([code]) => [code, printed.trim().split("\n").at(-1)]);
    return { child, ended, printed: () => printed };
  }

  it("carries the output out", async () => {
    expect(await start('echo 7 >"$DROVER_OUTPUT"').ended).toEqual([0, "drover-closing-line a done 7"]);
  });

  it("ends at the time limit", async () => {
    expect(await start("sleep 600", 1).ended).toEqual([124, "drover-closing-line a timeout"]);
  });

  it("ends at SIGTERM", async () => {
    const { child, ended, printed } = start("echo ready; sleep 600");
    await vi.waitUntil(() => printed().includes("ready"), 60_000);
    child.kill("SIGTERM");
    expect(await ended).toEqual([143, "drover-closing-line a stopped"]);
  });
});
