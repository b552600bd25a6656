import type { Assignment } from "../model/agent-protocol.js";
import type { LinkedInput } from "../staging/private-folder.js";
import type { Scratch } from "./scratch.js";

export type Variables = Record<string, string>;

/** The attempt could not begin. The message is for the job's owner. */
export class LaunchError extends Error {
  override readonly name = "LaunchError";

  constructor(
    message: string,
    /** This is true when the attempt would fail on every other node too. */
    readonly permanent = false,
  ) {
    super(message);
  }
}

export interface Measurement {
  peakMiB: number;
  exceeded: boolean;
  /** The processes of the present run have used this much processor time, if that is known. */
  cpuSeconds?: number;
}

/** Holds what a sandbox needs to know about its attempt. */
export interface SandboxOptions {
  assignment: Assignment;
  /** The mark is unique on the machine. It names the cgroup or the container, and labels the processes. */
  mark: string;
  scratch: Scratch;
  /** These inputs share their content with files outside the private folder. */
  linkedInputs?: readonly LinkedInput[];
  secrets: Variables;
  devices: readonly string[];
  /** This signal aborts when the attempt must end. Its processes then get SIGTERM. */
  terminate: AbortSignal;
  /** This signal aborts when the attempt must end with no grace period. Its processes then get SIGKILL. */
  kill: AbortSignal;
  /** Both stdout and stderr go to this descriptor. */
  outputFd: number;
  /** Adds to the attempt's log. */
  print(data: Buffer): void;
  /** Reports a warning with the attempt's result. */
  warn(message: string): void;
  /** Stops the clock of the attempt's time limit, and returns a function that starts it again. */
  pauseTimeLimit(): () => void;
  onMeasurement(measurement: Measurement): void;
}

/** Runs an attempt's command, either as a process or in a container. */
export interface Sandbox {
  /** Runs the command once, and resolves with its exit code when every process that it started has exited. */
  run(variables: Variables): Promise<number>;
  close?(): void;
}
