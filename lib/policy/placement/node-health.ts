import type { Attempt, Cause, EndedAttempt } from "../../model/attempt.js";
import type { NodeHealth } from "../../model/ledger.js";
import { plural } from "../../model/units.js";
import { isNearLimit } from "../retry/causes.js";
import { runtimeOf } from "../stragglers/interventions.js";

interface ClusterContext {
  /** This many other nodes of the cluster can take work. */
  otherUsableNodes: number;
}

const STRIKES_TO_SET_ASIDE = 3;
const STRIKES_REMEMBERED = 6;
const FIRST_WAIT_MS = 20_000;
const LONGEST_WAIT_MS = 300_000;

/** A bad node can bring about these causes. A memory kill is the task's own doing, and a lost node is already down. */
const NODE_FAULTS: readonly Cause[] = ["exit", "timeout", "launch-failed", "staging-failed", "straggler"];

/** Returns the nodes that a task's next attempt, or its copy, should avoid if there is another node. */
export function nodesToAvoid(attempts: Attempt[]): string[] {
  const avoided = attempts.filter(
    ({ cause }) => !cause || cause === "node-lost" || NODE_FAULTS.includes(cause),
  );
  return [...new Set(avoided.map(({ node }) => node))];
}

/**
 * Returns each node that is to blame for a failure of a task that has now succeeded. A node is at fault only if the
 * task succeeded elsewhere without needing more resources, so a command that fails everywhere blames no node.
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

/** `at` is the current time. A cluster's last usable node collects strikes, but is not set aside. */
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

/** Updates a node's health after an attempt that ran on it. Returns the same object if nothing changes. */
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

/** A copy that loses its race does not count, because it started late, which is not its node's fault. */
function wentBadly({ cause, speculative, permanent }: EndedAttempt): boolean {
  return cause === "superseded" ? !speculative : NODE_FAULTS.includes(cause) && !permanent;
}

function nodeWasAtFault(attempt: EndedAttempt, winner: EndedAttempt): boolean {
  if (!hadEnough(attempt, winner)) return false;
  if (["exit", "launch-failed", "staging-failed"].includes(attempt.cause)) return true;
  // The attempt was stopped for being slow. That is the node's fault only if the task needed less time elsewhere.
  return (runtimeOf(winner) ?? Number.POSITIVE_INFINITY) < (runtimeOf(attempt) ?? 0);
}

/**
 * Returns true if the failed attempt had the resources that the winner needed. Learned sizes and `escalate:
 * attempt` change the memory at every retry, so the winner's peak is used to judge that.
 */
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
