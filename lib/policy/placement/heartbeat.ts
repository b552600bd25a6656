import type { Ledger } from "../../model/ledger.js";
import { formatSeconds } from "../../model/units.js";

/** An agent's call is recorded only this often, since a write costs five times as much as a read. */
export const HEARTBEAT_MS = 3000;
/**
 * A node is lost only if it is still silent this long after a sweep noticed. The scheduler itself may have been
 * asleep, and unable to take the agent's calls.
 */
const CONFIRM_AFTER_MS = 6000;
const FORGET_AFTER_MS = 7 * 86_400_000;

export type Liveness =
  { action: "none" | "suspect" | "forget" | "mark-attempts-lost" } | { action: "mark-down"; reason: string };

/** Decides what a sweep does about a node, from when its agent was last heard. */
export function checkLiveness(ledger: Ledger, now: number): Liveness {
  const { agent, seenAt, suspectedAt, down, bookings, reservation, draining } = ledger;
  const silentMs = now - seenAt;
  if (!agent) return { action: "none" };
  if (down) {
    const isUnused = bookings.length === 0 && !reservation && !draining;
    return { action: isUnused && silentMs > FORGET_AFTER_MS ? "forget" : "mark-attempts-lost" };
  }
  // The limit allows for three missed calls, and for a slow one.
  if (silentMs <= 3 * agent.callEverySeconds * 1000 + 3 * HEARTBEAT_MS) return { action: "none" };
  if (suspectedAt === undefined) return { action: "suspect" };
  if (now - suspectedAt < CONFIRM_AFTER_MS) return { action: "none" };
  return { action: "mark-down", reason: `its agent was silent for ${formatSeconds(silentMs / 1000)}` };
}
