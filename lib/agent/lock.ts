import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, openSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../model/errors.js";
import { deadlineIn } from "./process/kill.js";
import { DEFAULT_GRACE_SECONDS } from "./shutdown.js";
import { findProgram } from "./system.js";

/** An agent that is restarted at once may find the last one still stopping its tasks. */
const LOCK_TIMEOUT_MS = (DEFAULT_GRACE_SECONDS + 3) * 1000;
/** The BSDs and macOS take a lock while they open. */
const O_EXLOCK = 0x20;

/**
 * Locks the folder for one agent. The kernel frees the lock when the returned descriptor and its copies are
 * closed.
 */
export async function lockWorkDir(workDir: string): Promise<number> {
  const path = join(workDir, "lock");
  for (const isExpired = deadlineIn(LOCK_TIMEOUT_MS); !isExpired(); await sleep(100)) {
    const fd = process.platform === "linux" ? await lockWithFlock(path) : lockWhileOpening(path);
    if (fd !== undefined) return fd;
  }
  throw new InputError(
    `another agent is running in ${workDir}; stop it, or give this one a folder of its own`,
  );
}

/** The lock belongs to the open file, so it stays after the program that took it has exited. */
async function lockWithFlock(path: string): Promise<number | undefined> {
  const program = findProgram("flock", `${process.env.PATH}:/usr/bin:/bin`);
  if (!program) throw new InputError("the agent needs the program flock, from util-linux or BusyBox");
  const fd = openSync(path, "a");
  const [code] = await once(spawn(program, ["-n", "0"], { stdio: [fd, "ignore", "ignore"] }), "exit");
  if (code === 0) return fd;
  closeSync(fd);
  return undefined;
}

function lockWhileOpening(path: string): number | undefined {
  try {
    return openSync(path, constants.O_CREAT | constants.O_RDWR | constants.O_NONBLOCK | O_EXLOCK);
  } catch (error) {
    if (error instanceof Error && "code" in error && error.code === "EAGAIN") return undefined;
    throw error;
  }
}
