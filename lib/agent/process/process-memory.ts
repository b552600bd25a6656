import { numberAfter, readOrEmpty } from "../system.js";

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
  };
}

/** Returns the most memory that a process has ever needed, by the kernel's own record. */
export function highWaterBytes(pid: number): number {
  const { highWater, mappedFiles } = readStatus(pid);
  return highWater - mappedFiles;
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
  if (text.includes("Pss_Anon")) return sumBytes(text, "Pss_Anon", "Pss_Shmem", "SwapPss");
  return text ? Math.min(needed, sumBytes(text, "Pss", "SwapPss")) : readStatus(pid).needed;
}

/** Tracks the peak memory of a changing set of Linux processes, in bytes. */
export class ProcessPeak {
  bytes = 0;
  /** The high-water mark counts mapped files, even after they are unmapped. */
  private mostMapped = new Map<number, number>();

  sample(pids: readonly number[]): void {
    const statuses = new Map(pids.map((pid) => [pid, readStatus(pid)]));
    const mostMapped = new Map<number, number>();
    for (const { pid, needed, mappedFiles, highWater } of statuses.values()) {
      const mapped = Math.max(mappedFiles, this.mostMapped.get(pid) ?? 0);
      mostMapped.set(pid, mapped);
      this.bytes = Math.max(this.bytes, needed, highWater - mapped);
    }
    this.mostMapped = mostMapped;

    const owners = [...statuses.values()].filter((each) => !borrowsMemory(each, statuses.get(each.parent)));
    const atMost = owners.reduce((sum, { needed }) => sum + needed, 0);
    if (atMost <= this.bytes) return;
    const together = owners.reduce((sum, each) => sum + proportionalBytes(each), 0);
    this.bytes = Math.max(this.bytes, together);
  }
}
