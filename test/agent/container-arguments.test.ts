import { expect, it } from "vitest";
import { createArguments } from "../../lib/agent/container/arguments.js";
import type { Engine } from "../../lib/agent/container/engine.js";
import type { SandboxOptions } from "../../lib/agent/sandbox.js";
import { scratchAt } from "../../lib/agent/scratch.js";

const options = {
  assignment: {
    command: ["train"],
    env: { TOKEN: "plain" },
    runs: [],
    volumes: [],
    size: { memoryMiB: 128 },
  },
  mark: "drover-1",
  scratch: scratchAt("/work/run/1"),
  secrets: { TOKEN: "hunter2" },
  devices: ["2", "3"],
} as unknown as SandboxOptions;

const argumentsFor = (engine: Engine) =>
  createArguments({ engine, image: "--image", imageVariables: {}, options, isGpuNode: true }, {}, false);

it("names a secret without its value, and cannot take an image for an option", () => {
  const args = argumentsFor({ name: "docker", isPodman: false, isRootless: false });
  expect(args.filter((each) => /TOKEN|hunter2/.test(each))).toEqual(["--env=TOKEN"]);
  expect(args.slice(-3)).toEqual(["--entrypoint=train", "--", "--image"]);
});

it.each([
  [
    { name: "docker", isPodman: false, isRootless: false },
    ['--gpus="device=2,3"', `--user=${process.getuid!()}:${process.getgid!()}`],
  ],
  [
    { name: "podman", isPodman: true, isRootless: true },
    ["--device=nvidia.com/gpu=2", "--device=nvidia.com/gpu=3", "--user=0:0"],
  ],
] as const)("passes the attempt's GPUs and the agent's user to %j", (engine, expected) => {
  expect(argumentsFor(engine)).toEqual(
    expect.arrayContaining([...expected, "--env=CUDA_VISIBLE_DEVICES=0,1"]),
  );
});
