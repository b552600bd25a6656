import { setTimeout as sleep } from "node:timers/promises";
import { sendSignal } from "../system.js";

/** A process has this long between SIGTERM and SIGKILL. */
export const GRACE_MS = 2000;
/** A process that is stuck in the kernel, or is another user's, must not hold its node's capacity for ever. */
const KILL_TIMEOUT_MS = 30_000;

type Members = () => Promise<number[]>;

export async function signalAll(members: Members, signal: NodeJS.Signals): Promise<void> {
  for (const pid of await members()) sendSignal(pid, signal);
}

/** Waits for the processes to exit. Returns false if `isExpired` became true first. */
export async function waitUntilGone(members: Members, isExpired: () => boolean): Promise<boolean> {
  for (let pause = 2; (await members()).length > 0; pause = Math.min(pause * 2, 50)) {
    if (isExpired()) return false;
    await sleep(pause);
  }
  return true;
}

export function deadlineIn(ms: number): () => boolean {
  const deadline = performance.now() + ms;
  return () => performance.now() >= deadline;
}

/** Sends SIGKILL at every poll, since a process may fork between being listed and being killed. */
export async function killAll(members: Members): Promise<void> {
  const killed = async (): Promise<number[]> => {
    const pids = await members();
    for (const pid of pids) sendSignal(pid, "SIGKILL");
    return pids;
  };
  await waitUntilGone(killed, deadlineIn(KILL_TIMEOUT_MS));
}
