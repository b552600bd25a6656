import type { Measurement } from "../sandbox.js";
import type { ProcessRow } from "./process-table.js";

/** The leader is the command's first process. Its pid is also the id of its process group. */
export interface Leader {
  pid: number;
  born?: number;
}

/** Attempts that are sampled together share this object, so that the machine's processes are listed once. */
export interface SharedProcessList {
  processes?: Promise<ProcessRow[]>;
}

/** Tracks which processes belong to an attempt, and how much memory they have needed. */
export interface ProcessTracker {
  /** A process joins the attempt's cgroup by writing 0 to this file. */
  readonly joinFile?: string;
  adopt?(leader: Leader): void;
  members(): Promise<number[]>;
  measure(shared?: SharedProcessList): Promise<Measurement>;
  remove?(): void;
}
