import { posix } from "node:path";
import { MIB } from "../../model/units.js";
import { runtimeHints } from "../runtime-hints.js";
import type { SandboxOptions, Variables } from "../sandbox.js";
import { scratchAt } from "../scratch.js";
import type { Engine } from "./engine.js";
import { WRAPPER } from "./wrapper.js";

export const INSIDE = scratchAt("/drover");
/** Neither engine starts a container with less. */
const SMALLEST_MIB = 6;

export function containerLimitBytes({ assignment }: SandboxOptions): number {
  return Math.max(SMALLEST_MIB, Math.ceil(assignment.size.memoryMiB)) * MIB;
}

function commandLine({ assignment: { command, shell } }: SandboxOptions, isWrapped: boolean): string[] {
  const wrapper = ["/bin/sh", "-c", WRAPPER, "drover"];
  if (typeof command === "string" && !shell) return [...wrapper, "default", command];
  const argv = typeof command === "string" ? [...(shell ?? []), command] : command;
  return isWrapped ? [...wrapper, "given", ...argv] : argv;
}

/** A linked input is mounted over itself read-only, so that the container cannot change the original. */
function folderOptions({
  assignment: { workdir, folder = "/", files },
  linkedInputs = [],
}: SandboxOptions): string[] {
  if (!files) return workdir === undefined ? [] : [`--workdir=${posix.resolve(folder, workdir)}`];
  // Both engines read this option as a row of CSV, so a quoted path may hold commas and colons.
  const quoted = (field: string): string => `"${field.replaceAll('"', '""')}"`;
  const mounts = linkedInputs.map(({ entry, origin }) => {
    const fields = [`source=${origin}`, `target=${posix.join(INSIDE.work, entry.path)}`].map(quoted);
    return `--mount=type=bind,${fields.join()},readonly`;
  });
  return [`--workdir=${posix.resolve(INSIDE.work, workdir ?? ".")}`, ...mounts];
}

function gpuOptions({ isPodman }: Engine, devices: readonly string[]): string[] {
  if (isPodman) return devices.map((device) => `--device=nvidia.com/gpu=${device}`);
  return devices.length > 0 ? [`--gpus="device=${devices.join(",")}"`] : [];
}

/** If an image sets a number of threads, that number is kept. Its lists of options are added to. */
function hintsFor({ options, imageVariables }: ContainerOptions): Variables {
  const hints = Object.entries(runtimeHints(options.assignment, imageVariables, true));
  return Object.fromEntries(hints.filter(([name]) => /OPT/.test(name) || !(name in imageVariables)));
}

export interface ContainerOptions {
  engine: Engine;
  image: string;
  imageVariables: Variables;
  options: SandboxOptions;
  isGpuNode: boolean;
}

/**
 * Returns the arguments of the engine's `create`. A secret is only named, and the engine reads its value from
 * the environment.
 */
export function createArguments(container: ContainerOptions, item: Variables, isWrapped: boolean): string[] {
  const { engine, image, options, isGpuNode } = container;
  const { assignment, mark, scratch, secrets, devices } = options;
  const { volumes } = assignment;
  const variables = {
    ...hintsFor(container),
    ...assignment.env,
    ...item,
    // Inside, the devices that were passed in are numbered from zero.
    ...(isGpuNode && { CUDA_VISIBLE_DEVICES: [...devices.keys()].join(",") }),
    TMPDIR: INSIDE.tmp,
    DROVER_OUTPUT: INSIDE.output,
  };
  const plain = Object.entries(variables).filter(([name]) => !Object.hasOwn(secrets, name));
  const [program = "", ...rest] = commandLine(options, isWrapped);
  const bytes = containerLimitBytes(options);
  return [
    "create",
    `--name=${mark}`,
    "--pull=never",
    // The engine's own log would show secrets, and would grow without limit.
    "--log-driver=none",
    "--stop-timeout=0",
    `--memory=${bytes}`,
    `--memory-swap=${bytes}`,
    `--user=${engine.isRootless ? "0:0" : `${process.getuid?.()}:${process.getgid?.()}`}`,
    `--volume=${scratch.folder}:${INSIDE.folder}:z`,
    ...volumes.map((each) => `--volume=${each.hostPath}:${each.mountPath}:${each.readOnly ? "ro" : "rw"}`),
    ...folderOptions(options),
    ...gpuOptions(engine, devices),
    ...plain.map(([name, value]) => `--env=${name}=${value}`),
    ...Object.keys(secrets).map((name) => `--env=${name}`),
    `--entrypoint=${program}`,
    "--",
    image,
    ...rest,
  ];
}
