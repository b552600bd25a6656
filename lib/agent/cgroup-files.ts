import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { numberAfter, readOrEmpty } from "./system.js";

export type CgroupVersion = 1 | 2;

export const MEMORY_FILES = {
  1: {
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    peak: "memory.max_usage_in_bytes",
    events: "memory.oom_control",
    stat: "memory.stat",
  },
  2: {
    limit: "memory.max",
    usage: "memory.current",
    peak: "memory.peak",
    events: "memory.events",
    stat: "memory.stat",
  },
} as const;

export interface CgroupLocation {
  version: CgroupVersion;
  /** The hierarchy is mounted at this path. */
  root: string;
  folder: string;
}

/** Returns the memory cgroup that this process is in. `proc` is the process's folder under /proc. */
export function findOwnCgroup(proc = "/proc/self"): CgroupLocation | undefined {
  const membership = readOrEmpty(join(proc, "cgroup"));
  const legacy = /^\d+:(?:[^:\n]*,)?memory(?:,[^:\n]*)?:(.*)$/m.exec(membership)?.[1];
  const path = legacy ?? /^0::(.*)$/m.exec(membership)?.[1];
  const hierarchy = legacy ? / - cgroup \S+ \S*\bmemory\b/ : / - cgroup2 /;
  const mount = readOrEmpty(join(proc, "mountinfo"))
    .split("\n")
    .find((line) => hierarchy.test(line));
  const [, , , mounted, root] = mount?.split(" ") ?? [];
  if (!path || !mounted || !root) return undefined;
  // In a container only a part of the hierarchy is mounted.
  const below = relative(mounted, path);
  const folder = join(root, below);
  return below.startsWith("..") || !existsSync(folder)
    ? undefined
    : { version: legacy ? 1 : 2, root, folder };
}

/**
 * Works out from a cgroup's readings how many bytes its task needed. The kernel's own peak counts page cache,
 * which grows to fill any limit, so sizes learned from it would never shrink.
 */
export class CgroupUsage {
  killed = false;
  private mostNeeded = 0;
  private mostReclaimable = 0;
  private kernelPeak = 0;

  add(version: CgroupVersion, read: (file: string) => string): void {
    const files = MEMORY_FILES[version];
    const stat = read(files.stat);
    const parts = version === 1 ? ["total_rss", "total_shmem"] : ["anon", "shmem"];
    const needed = parts.reduce((sum, part) => sum + (numberAfter(part, stat) ?? 0), 0);
    this.mostNeeded = Math.max(this.mostNeeded, needed);
    this.mostReclaimable = Math.max(this.mostReclaimable, Number(read(files.usage)) - needed);
    this.kernelPeak = Math.max(this.kernelPeak, Number(read(files.peak)));
    this.killed ||= (numberAfter("oom_kill", read(files.events)) ?? 0) > 0;
  }

  get peakBytes(): number {
    // The kernel gives up the cache before it kills.
    return Math.max(this.mostNeeded, this.kernelPeak - (this.killed ? 0 : this.mostReclaimable));
  }
}
