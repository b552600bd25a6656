import { readdirSync } from "node:fs";
import { MIB } from "../../model/units.js";
import { execute, readOrEmpty } from "../system.js";

/** Every process of an attempt inherits this variable, so a process that leaves the tree can still be found. */
export const MARK_VARIABLE = "DROVER_MARK";
const MARK = new RegExp(`(?:^|[\\0 ])${MARK_VARIABLE}=([\\w-]+)`);

export interface ProcessRow {
  pid: number;
  parent: number;
  group: number;
  /**
   * This is the start time in kernel ticks since boot, where it is known. With the pid, it identifies a
   * process.
   */
  born?: number;
  /** This is set only on systems that have no /proc. */
  residentBytes?: number;
  mark(): string | undefined;
  isAlive(): boolean;
}

export type ProcessTable = () => Promise<ProcessRow[]>;

/**
 * Returns the fields of /proc/PID/stat from the state onwards. The name before the state may hold any
 * character.
 */
function statFields(pid: number): string[] {
  const text = readOrEmpty(`/proc/${pid}/stat`);
  return text.slice(text.lastIndexOf(")") + 2).split(" ");
}

export function birthOf(pid: number): number | undefined {
  const born = statFields(pid)[19];
  return born === undefined ? undefined : Number(born);
}

/** Returns the number of page faults that a process has had which needed no disk. */
export function minorFaultsOf(pid: number): number {
  return Number(statFields(pid)[7] ?? 0);
}

/** Linux reports times in hundredths of a second, whatever the kernel's own tick is. */
const TICKS_PER_SECOND = 100;

/** `fields` are those of /proc/PID/stat from the state onwards. The time includes that of the children that have exited. */
export function cpuSecondsIn(fields: readonly string[]): number {
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / TICKS_PER_SECOND;
}

export function cpuSecondsOf(pids: readonly number[]): number | undefined {
  const running = pids.map(statFields).filter(({ length }) => length > 1);
  return running.length > 0 ? running.reduce((sum, fields) => sum + cpuSecondsIn(fields), 0) : undefined;
}

/** Returns the names of the programs that these processes run. One that has exited gives an empty name. */
export async function programNames(pids: readonly number[]): Promise<string[]> {
  if (process.platform === "linux") return pids.map((pid) => readOrEmpty(`/proc/${pid}/comm`).trim());
  const { stdout } = await execute("ps", ["-c", "-o", "comm=", "-p", pids.join(",")]).catch(() => ({
    stdout: "",
  }));
  return stdout.split("\n");
}

function readRow(pid: number): ProcessRow {
  const fields = statFields(pid);
  let mark: string | undefined;
  // The environment reads as empty in the middle of an exec, so one miss proves nothing.
  let triesLeft = 3;
  return {
    pid,
    parent: Number(fields[1]),
    group: Number(fields[2]),
    born: Number(fields[19] ?? 0),
    mark(): string | undefined {
      if (!mark && triesLeft-- > 0) mark = MARK.exec(readOrEmpty(`/proc/${pid}/environ`))?.[1];
      return mark;
    },
    isAlive(): boolean {
      const now = statFields(pid);
      const isZombie = now[0] === "Z" && now[17] === "1";
      return now[19] !== undefined && now[19] === fields[19] && !isZombie;
    },
  };
}

/** Rows are reused for this long, which is too short for the kernel to use every pid and repeat one. */
const ROWS_FRESH_MS = 2000;
let rows = new Map<number, ProcessRow>();
let listedAt = 0;

/** Reads only the processes that are new since the last call. */
async function listFromProc(): Promise<ProcessRow[]> {
  if (performance.now() - listedAt > ROWS_FRESH_MS) rows.clear();
  listedAt = performance.now();
  const pids = readdirSync("/proc").map(Number).filter(Boolean);
  rows = new Map(pids.map((pid) => [pid, rows.get(pid) ?? readRow(pid)]));
  return [...rows.values()];
}

export async function listFromPs(): Promise<ProcessRow[]> {
  const columns = "pid=,ppid=,pgid=,rss=,state=,command=";
  const { stdout } = await execute("ps", ["axeww", "-o", columns], { maxBuffer: 256 * MIB });
  const lines = stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +(\d+) +(\S+) (.*)$/gm);
  return [...lines].map(([, pid, parent, group, kibibytes, state = "", command = ""]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    residentBytes: Number(kibibytes) * 1024,
    mark: () => MARK.exec(command)?.[1],
    isAlive: () => !state.startsWith("Z"),
  }));
}

export const listProcesses: ProcessTable = process.platform === "linux" ? listFromProc : listFromPs;
