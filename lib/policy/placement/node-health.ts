import type { Attempt, Cause, EndedAttempt } from "../../model/attempt.js";
import type { NodeHealth } from "../../model/ledger.js";
import { plural } from "../../model/units.js";
import { isNearLimit } from "../retry/causes.js";
import { runtimeOf } from "../stragglers/interventions.js";

interface ClusterContext {
  /** The cluster's other nodes that can take work. */
  otherUsableNodes: number;
}

const STRIKES_TO_SET_ASIDE = 3;
const STRIKES_REMEMBERED = 6;
const FIRST_WAIT_MS = 20_000;
const LONGEST_WAIT_MS = 300_000;

/** What a bad node can cause. A memory kill is the task's doing, and a lost node is already dealt with as down. */
const NODE_FAULTS: readonly Cause[] = ["exit", "timeout", "launch-failed", "straggler"];

/** Where a task's next attempt, or its copy, should not go if there is another node. */
export function nodesToAvoid(attempts: Attempt[]): string[] {
  const avoided = attempts.filter(
    ({ cause }) => !cause || cause === "node-lost" || NODE_FAULTS.includes(cause),
  );
  return [...new Set(avoided.map(({ node }) => node))];
}

/**
 * The nodes that let down a task which has now succeeded, each once. Only a success elsewhere that needed no
 * more shows that the node was at fault, so a command that fails everywhere blames none.
 */
export function blameFor(attempts: EndedAttempt[]): { node: string; attempt: number }[] {
  const winner = attempts.find(({ cause }) => cause === "success");
  if (!winner) return [];
  return attempts
    .filter(
      (attempt) => attempt.node !== winner.node && wentBadly(attempt) && nodeWasAtFault(attempt, winner),
    )
    .filter(({ node }, at, all) => all.findIndex((other) => other.node === node) === at)
    .map(({ node, number }) => ({ node, attempt: number }));
}

/** `at` is the time now. A cluster's last usable node collects strikes, and stays up. */
export function addStrike(
  health: NodeHealth | undefined,
  { id, at }: { id: string; at: number },
  { otherUsableNodes }: ClusterContext,
): NodeHealth {
  // Strikes for what a node did earlier keep arriving after it is set aside. From then on only probes count.
  if (health && (health.aside || health.recent.includes(id))) return health;
  const strikes = Math.min(STRIKES_TO_SET_ASIDE, (health?.strikes ?? 0) + 1);
  const struck = { ...health, strikes, recent: [...(health?.recent ?? []), id].slice(-STRIKES_REMEMBERED) };
  return strikes === STRIKES_TO_SET_ASIDE && otherUsableNodes > 0 ? setAside(struck, at, 0) : struck;
}

/** Takes in an attempt that ended on the node itself. Returns the same object if that changes nothing. */
export function afterAttempt(
  health: NodeHealth | undefined,
  attempt: EndedAttempt,
  { otherUsableNodes }: ClusterContext,
): NodeHealth | undefined {
  if (!health) return undefined;
  const { aside } = health;
  if (!aside) return attempt.cause === "success" ? decayStrikes(health, attempt.endedAt) : health;
  if (otherUsableNodes === 0) return undefined;

  const isProbe = (attempt.startedAt ?? attempt.endedAt) > aside.since && attempt.endedAt >= aside.until;
  if (!isProbe) return health;
  if (attempt.cause === "success") return undefined;
  return wentBadly(attempt) ? setAside(health, attempt.endedAt, aside.failedProbes + 1) : health;
}

export function healthState(
  health: NodeHealth | undefined,
  now: number,
): { state: "up" | "set-aside" | "probing"; reason?: string; until?: number } {
  if (!health?.aside) return { state: "up" };
  const { until, failedProbes } = health.aside;
  const probes = failedProbes > 0 ? `, and ${plural(failedProbes, "probe")} failed since` : "";
  const reason = `${plural(health.strikes, "task")} failed or straggled here and then succeeded elsewhere${probes}`;
  return now < until ? { state: "set-aside", reason, until } : { state: "probing", reason };
}

/** A copy that loses started late, which is no fault of its node's. */
function wentBadly({ cause, speculative, permanent }: EndedAttempt): boolean {
  return cause === "superseded" ? !speculative : NODE_FAULTS.includes(cause) && !permanent;
}

function nodeWasAtFault(attempt: EndedAttempt, winner: EndedAttempt): boolean {
  if (!hadEnough(attempt, winner)) return false;
  if (attempt.cause === "exit" || attempt.cause === "launch-failed") return true;
  // It was stopped for being slow, which is the node's doing only if the task needed less time elsewhere.
  return (runtimeOf(winner) ?? Number.POSITIVE_INFINITY) < (runtimeOf(attempt) ?? 0);
}

/** Learned sizes and `escalate: attempt` change the memory at every retry, so the peak says what was needed. */
function hadEnough(attempt: EndedAttempt, winner: EndedAttempt): boolean {
  const enoughMemory =
    winner.memoryMiB <= attempt.memoryMiB ||
    (Boolean(winner.peakMiB) && !isNearLimit(winner.peakMiB, attempt));
  return enoughMemory && winner.cpus === attempt.cpus;
}

function decayStrikes(health: NodeHealth, at: number): NodeHealth | undefined {
  if (at <= (health.decayedAt ?? 0)) return health;
  const strikes = Math.floor(health.strikes / 2);
  return strikes === 0 ? undefined : { ...health, strikes, decayedAt: at };
}

function setAside(health: NodeHealth, since: number, failedProbes: number): NodeHealth {
  const until = since + Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** failedProbes);
  return { ...health, aside: { since, until, failedProbes } };
}
