import { existsSync, statfsSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { dirname, join, resolve } from "node:path";
import { type Resources, roundCpus } from "../model/resources.js";
import { MIB } from "../model/units.js";
import { type CgroupLocation, findOwnCgroup, MEMORY_FILES } from "./cgroup-files.js";
import { visibleDevices } from "./gpus.js";
import { execute, findProgram, readOrEmpty } from "./system.js";

/** Returns the resources that this machine can offer. `workDir` need not exist yet. */
export async function measureMachine(workDir: string): Promise<Resources> {
  const limits = cgroupLimits(findOwnCgroup());
  return {
    cpus: roundCpus(Math.min(availableParallelism(), limits.cpus)),
    memoryMiB: Math.floor(Math.min(totalmem(), limits.bytes) / MIB),
    gpus: await countGpus(),
    diskMiB: Math.floor(freeBytes(resolve(workDir)) / MIB),
  };
}

/** Returns the tightest limits of a cgroup and its ancestors. */
export function cgroupLimits(location: CgroupLocation | undefined): { cpus: number; bytes: number } {
  const limits = { cpus: Infinity, bytes: Infinity };
  for (
    let folder = location?.folder ?? "";
    location && folder.startsWith(location.root);
    folder = dirname(folder)
  ) {
    const bytes = Number(readOrEmpty(join(folder, MEMORY_FILES[location.version].limit)));
    const [quota, period] = readOrEmpty(join(folder, "cpu.max")).split(" ");
    limits.bytes = Math.min(limits.bytes, bytes || Infinity);
    limits.cpus = Math.min(limits.cpus, Number(quota) / Number(period) || Infinity);
    if (folder === location.root) break;
  }
  return limits;
}

function freeBytes(folder: string): number {
  if (!existsSync(folder)) return freeBytes(dirname(folder));
  const { bavail, bsize } = statfsSync(folder);
  return bavail * bsize;
}

async function countGpus(): Promise<number> {
  const program = findProgram("nvidia-smi", process.env.PATH);
  if (!program) return 0;
  // The tool is often installed where there is no driver for it to talk to.
  const { stdout } = await execute(program, ["-L"], { timeout: 20_000 }).catch(() => ({ stdout: "" }));
  const installed = stdout.match(/^GPU \d+:/gm)?.length ?? 0;
  return Math.min(installed, visibleDevices()?.length ?? installed);
}
