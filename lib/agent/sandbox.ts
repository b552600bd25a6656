import type { Assignment } from "../model/agent-protocol.js";
import type { Scratch } from "./scratch.js";

export type Variables = Record<string, string>;

/** The attempt could not begin. The message is for the job's owner. */
export class LaunchError extends Error {
  override readonly name = "LaunchError";

  constructor(
    message: string,
    /** No other node would do better. */
    readonly permanent = false,
  ) {
    super(message);
  }
}

export interface MemoryUsage {
  peakMiB: number;
  exceeded: boolean;
}

/** What a sandbox is told about its attempt. */
export interface SandboxOptions {
  assignment: Assignment;
  /** Unique on the machine. It names the cgroup or the container, and marks the processes. */
  mark: string;
  scratch: Scratch;
  secrets: Variables;
  devices: readonly string[];
  /** Aborts when the attempt must end: its processes get SIGTERM. */
  terminate: AbortSignal;
  /** Aborts when their grace is over: they get SIGKILL. */
  kill: AbortSignal;
  /** Where stdout and stderr both go. */
  outputFd: number;
  /** Adds to the attempt's log. */
  print(data: Buffer): void;
  onMemory(verdict: MemoryUsage): void;
}

/** Where an attempt's commands run: as processes, or in containers. */
export interface Sandbox {
  /** Runs the command once, and resolves with its exit code when all that it started has gone. */
  run(variables: Variables): Promise<number>;
  close?(): void;
}
