import type { MemoryUsage } from "../sandbox.js";
import type { ProcessRow } from "./process-table.js";

/** The first process of a run, whose pid is also its group's id. */
export interface Leader {
  pid: number;
  born?: number;
}

/** Shared by the measurements of one round, so that the machine's processes are listed once. */
export interface SharedProcessList {
  processes?: Promise<ProcessRow[]>;
}

/** Knows which processes are an attempt's, and how much memory they have needed. */
export interface ProcessTracker {
  /** A process enters by writing 0 to this file. */
  readonly joinFile?: string;
  adopt?(leader: Leader): void;
  members(): Promise<number[]>;
  measure(shared?: SharedProcessList): Promise<MemoryUsage>;
  remove?(): void;
}
