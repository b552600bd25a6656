import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { MIB } from "../model/units.js";
import { isAllocation } from "./page-faults.js";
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

/**
 * The first two of these lines of memory.stat are the memory that cannot be reclaimed. The third counts page faults,
 * and the fourth counts those of them that allocated a huge page.
 */
export const STAT_LINES = {
  1: ["total_rss", "total_shmem", "total_pgfault"],
  2: ["anon", "shmem", "pgfault", "thp_fault_alloc"],
} as const;

const PAGES_IN_HUGE_PAGE = 512;

/** A task that does not touch files still holds about this much page cache and kernel memory. */
const LITTLE_CACHE_BYTES = 8 * MIB;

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
  peakBytes = 0;
  private previous = { needed: 0, faults: 0, kernelPeak: 0 };
  private mostReclaimable = 0;

  add(version: CgroupVersion, read: (file: string) => string): void {
    const files = MEMORY_FILES[version];
    const usageBefore = Number(read(files.usage));
    const stat = read(files.stat);
    // Memory that is allocated or freed while the files are being read must not be taken for cache.
    const usage = Math.min(usageBefore, Number(read(files.usage)));
    const [anonymous = 0, shared = 0, allFaults = 0, hugeFaults = 0] = STAT_LINES[version].map((line) =>
      numberAfter(line, stat),
    );
    const faults = allFaults + hugeFaults * (PAGES_IN_HUGE_PAGE - 1);
    const needed = anonymous + shared;
    const kernelPeak = Number(read(files.peak));
    this.mostReclaimable = Math.max(this.mostReclaimable, usage - needed);
    this.killed ||= (numberAfter("oom_kill", read(files.events)) ?? 0) > 0;

    // A rise in the kernel's peak may be a spike since the last reading, or cache that has been freed again.
    const { previous } = this;
    const spike = kernelPeak > previous.kernelPeak ? kernelPeak - this.mostReclaimable : 0;
    const isNeeded =
      this.mostReclaimable < LITTLE_CACHE_BYTES ||
      isAllocation(spike - previous.needed, faults - previous.faults);
    // The kernel gives up the cache before it kills.
    this.peakBytes = Math.max(this.peakBytes, needed, isNeeded ? spike : 0, this.killed ? kernelPeak : 0);
    this.previous = { needed, faults, kernelPeak };
  }
}
