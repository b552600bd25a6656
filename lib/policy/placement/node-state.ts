import type { Config } from "../../model/config.js";
import { isPlatform } from "../../model/config.js";
import { isSpeculative, parseAttemptId } from "../../model/execution.js";
import type { Booking, Ledger } from "../../model/ledger.js";
import { isShard } from "../../model/ledger.js";
import type { NodeLoad, NodeState, RunningAttempt } from "../../model/load.js";
import { capabilityTags, PLATFORM_TAGS } from "./capabilities.js";
import { healthState } from "./node-health.js";
import { platformCapacity } from "./shapes.js";

/** Turns the stored ledgers into the nodes that the policies see. A Fargate or Batch cluster becomes one node. */
export function loadsOf(
  config: Config,
  ledgers: Ledger[],
  drainingClusters: string[],
  now: number,
): NodeLoad[] {
  const real = ledgers.flatMap((ledger): NodeLoad[] => {
    const { name, cluster, agent, reservation, bookings } = ledger;
    if (!agent) return [];
    const { capacity } = agent;
    const tags = [...agent.tags, ...capabilityTags(agent.capabilities)];
    const { state } = nodeState(ledger, { config, ledgers, drainingClusters }, now);
    const running = bookings.map(toRunning);
    return [
      { name, cluster, state, capacity, largest: capacity, isPlatform: false, tags, reservation, running },
    ];
  });
  const platforms = config.clusters.filter(isPlatform).map((cluster): NodeLoad => {
    const { name } = cluster;
    const shards = ledgers.filter((ledger) => isShard(ledger) && ledger.cluster === name);
    const running = shards.flatMap(({ bookings }) => bookings.map(toRunning));
    const state = drainingClusters.includes(name) ? "draining" : "up";
    return {
      name,
      cluster: name,
      state,
      ...platformCapacity(cluster),
      isPlatform: true,
      tags: PLATFORM_TAGS,
      running,
    };
  });
  return [...real, ...platforms];
}

/** Returns a node's state, with the reason if it is not up. */
export function nodeState(
  { cluster, down, draining, health }: Ledger,
  { config, ledgers, drainingClusters }: { config: Config; ledgers: Ledger[]; drainingClusters: string[] },
  now: number,
): { state: NodeState; reason?: string } {
  if (down) return { state: "down", reason: down };
  if (draining) return { state: "draining", reason: "an admin drained it" };
  if (drainingClusters.includes(cluster))
    return { state: "draining", reason: "an admin drained its cluster" };
  if (!config.clusters.some(({ name, backend }) => name === cluster && backend.type === "agents")) {
    return { state: "draining", reason: `the configuration has no cluster of agents named ${cluster}` };
  }
  const { state, reason } = healthState(health, now);
  // A cluster's last usable node stays up, and the others may have left since this one was set aside.
  const isLast = state !== "up" && !ledgers.some((other) => other.cluster === cluster && isUsable(other));
  return isLast ? { state: "up" } : { state, reason };
}

function isUsable({ agent, down, draining, health }: Ledger): boolean {
  return agent !== undefined && !down && !draining && !health?.aside;
}

function toRunning({ id, size, bookedAt, startedAt, stop }: Booking): RunningAttempt {
  const ref = parseAttemptId(id);
  const { job, group, index } = ref;
  const speculative = isSpeculative(ref);
  return {
    id,
    job,
    group,
    index,
    size,
    speculative,
    bookedAt,
    startedAt,
    stopping: !!stop,
    preemptedFor: stop?.preemptedFor,
  };
}
