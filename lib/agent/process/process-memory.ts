import { isAllocation } from "../page-faults.js";
import { numberAfter, readOrEmpty } from "../system.js";
import { minorFaultsOf } from "./process-table.js";

const KIB = 1024;

/** Describes one Linux process's memory, in bytes. */
interface Status {
  pid: number;
  parent: number;
  virtual: number;
  /** This is the memory that the kernel cannot reclaim, which is everything but mapped files. */
  needed: number;
  mappedFiles: number;
  highWater: number;
  faults: number;
}

function sumBytes(text: string, ...names: string[]): number {
  return names.reduce((sum, name) => sum + (numberAfter(name, text) ?? 0), 0) * KIB;
}

function readStatus(pid: number): Status {
  const text = readOrEmpty(`/proc/${pid}/status`);
  return {
    pid,
    parent: numberAfter("PPid", text) ?? 0,
    virtual: sumBytes(text, "VmSize"),
    needed: sumBytes(text, "RssAnon", "RssShmem", "VmSwap"),
    mappedFiles: sumBytes(text, "RssFile"),
    highWater: sumBytes(text, "VmHWM"),
    faults: minorFaultsOf(pid),
  };
}

/** Between vfork and exec, a child shows its parent's memory as its own. */
function borrowsMemory(child: Status, parent: Status | undefined): boolean {
  return child.virtual === parent?.virtual && child.mappedFiles === parent.mappedFiles;
}

/**
 * Splits shared pages between the processes that share them. The kernel walks the page tables, so this is
 * slow.
 */
function proportionalBytes({ pid, needed }: Status): number {
  const text = readOrEmpty(`/proc/${pid}/smaps_rollup`);
  if (text.includes("Pss_Anon")) {
    // An allocator may hand pages back with MADV_FREE, and the kernel takes them only when it is short of memory.
    return sumBytes(text, "Pss_Anon", "Pss_Shmem", "SwapPss") - sumBytes(text, "LazyFree");
  }
  return text ? Math.min(needed, sumBytes(text, "Pss", "SwapPss")) : readStatus(pid).needed;
}

/** Finds spikes that came and went between two samples, from the kernel's high-water mark for each process. */
export class ProcessSpikes {
  bytes = 0;
  private previous = new Map<number, Status>();

  /** Reads the processes, and returns what it read. */
  sample(pids: readonly number[]): Map<number, Status> {
    const statuses = new Map(pids.map((pid) => [pid, readStatus(pid)]));
    for (const now of statuses.values()) {
      const { highWater = 0, mappedFiles = 0, needed = 0, faults = 0 } = this.previous.get(now.pid) ?? {};
      // The mark also counts mapped files, even those that have been unmapped since.
      const spike = now.highWater - Math.max(now.mappedFiles, mappedFiles);
      if (now.highWater > highWater && isAllocation(spike - needed, now.faults - faults))
        this.bytes = Math.max(this.bytes, spike);
    }
    this.previous = statuses;
    return statuses;
  }
}

/** Tracks the memory of a changing set of Linux processes, in bytes. */
export class ProcessPeak {
  /** This is the most that the processes were seen to hold at once. Only this may get them killed. */
  seenBytes = 0;
  private readonly spikes = new ProcessSpikes();

  constructor(private readonly limitBytes: number) {}

  get bytes(): number {
    return Math.max(this.seenBytes, this.spikes.bytes);
  }

  sample(pids: readonly number[]): void {
    const statuses = this.spikes.sample(pids);
    const owners = [...statuses.values()].filter((each) => !borrowsMemory(each, statuses.get(each.parent)));
    // One process's own count is cheap and close enough, except as the reason for a kill.
    for (const { needed } of owners)
      if (needed <= this.limitBytes) this.seenBytes = Math.max(this.seenBytes, needed);
    const atMost = owners.reduce((sum, { needed }) => sum + needed, 0);
    if (atMost <= this.seenBytes) return;
    const together = owners.reduce((sum, each) => sum + proportionalBytes(each), 0);
    this.seenBytes = Math.max(this.seenBytes, together);
  }
}
