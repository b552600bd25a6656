import { formatSeconds } from "../model/units.js";
import { deadlineIn, waitWhile } from "./process/kill.js";
import type { SandboxOptions } from "./sandbox.js";
import { whenAborted } from "./system.js";

/** A process has this long between SIGTERM and SIGKILL, unless its group sets `gracePeriod`. */
export const DEFAULT_GRACE_SECONDS = 2;
/** A process that outlives its command, such as the far end of `> >(gzip >out.gz)`, has this long to finish. */
const LEFTOVER_SECONDS = 10;
const MAX_NAMES = 8;

/** Controls all the processes of one run of a command, in either sandbox. */
export interface RunningCommand {
  /** This promise resolves when the command's own process has exited. Others may still be running. */
  exited: Promise<unknown>;
  isRunning(): Promise<boolean>;
  /** Returns the names of the programs that are still running. */
  names(): Promise<string[]>;
  sendSigterm(): Promise<void>;
  sendSigkill(): Promise<void>;
}

/** Resolves when no process of the command is left, and warns of any that had to be killed. */
export async function superviseToEnd(command: RunningCommand, options: SandboxOptions): Promise<void> {
  const { terminate, assignment } = options;
  const { graceSeconds = DEFAULT_GRACE_SECONDS } = assignment;
  await untilExitOrStop(command, terminate);
  if (!(await command.isRunning())) return;

  // The command may have finished within its time limit, and waiting for others must not turn that into a timeout.
  const resumeTimeLimit = options.pauseTimeLimit();
  try {
    if (await endsWithin(command, LEFTOVER_SECONDS, terminate)) return;
    const leftovers = terminate.aborted ? undefined : listOf(await command.names());
    if (leftovers) {
      options.warn(
        `killed ${leftovers}, still running ${LEFTOVER_SECONDS}s after the command had exited; a command should wait for what it starts`,
      );
    }
    if (!options.kill.aborted) await command.sendSigterm();
    if (await endsWithin(command, graceSeconds, options.kill)) return;
    const survivors = leftovers || options.kill.aborted ? undefined : listOf(await command.names());
    if (survivors) {
      options.warn(
        `killed ${survivors} with SIGKILL, still running ${formatSeconds(graceSeconds)} after SIGTERM; gracePeriod sets that time`,
      );
    }
    await command.sendSigkill();
  } finally {
    resumeTimeLimit();
  }
}

function untilExitOrStop({ exited }: RunningCommand, terminate: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const stopListening = whenAborted(terminate, resolve);
    exited.then(() => resolve(), reject).finally(stopListening);
  });
}

function endsWithin(command: RunningCommand, seconds: number, signal: AbortSignal): Promise<boolean> {
  const isExpired = deadlineIn(seconds * 1000);
  return waitWhile(command.isRunning, () => signal.aborted || isExpired());
}

function listOf(names: readonly string[]): string {
  const distinct = [...new Set(names)].filter(Boolean);
  return distinct.slice(0, MAX_NAMES).join(", ") + (distinct.length > MAX_NAMES ? " and others" : "");
}
