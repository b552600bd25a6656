import { setTimeout as sleep } from "node:timers/promises";
import { sendSignal } from "../system.js";

/** A process that is stuck in the kernel, or is another user's, must not hold its node's capacity for ever. */
const KILL_TIMEOUT_MS = 30_000;

type Members = () => Promise<number[]>;

/** Polls until the condition is false. Returns false if `isExpired` became true first. */
export async function waitWhile(
  condition: () => Promise<boolean>,
  isExpired: () => boolean,
): Promise<boolean> {
  for (let pause = 2; await condition(); pause = Math.min(pause * 2, 50)) {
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
  const killedAny = async (): Promise<boolean> => {
    const pids = await members();
    for (const pid of pids) sendSignal(pid, "SIGKILL");
    return pids.length > 0;
  };
  await waitWhile(killedAny, deadlineIn(KILL_TIMEOUT_MS));
}
