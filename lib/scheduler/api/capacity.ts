import type { ClusterReport, NodeReport } from "../../model/capacity-report.js";
import type { Cluster } from "../../model/config.js";
import { ConflictError, ForbiddenError, NotFoundError } from "../../model/errors.js";
import type { Ledger } from "../../model/ledger.js";
import type { Snapshot } from "../../model/load.js";
import { NOTHING, total } from "../../model/resources.js";
import { totalCapacity } from "../../policy/dispatch/accounts.js";
import { fairShares, waitingByCluster } from "../../policy/dispatch/fair-shares.js";
import { LicenseTracker } from "../../policy/dispatch/licenses.js";
import type { ReservationRequest } from "../../policy/dispatch/reservation.js";
import { chooseReservation } from "../../policy/dispatch/reservation.js";
import { nodeState } from "../../policy/placement/node-state.js";
import type { Locks } from "../../store/locks.js";
import { readState } from "../core/cache/state-cache.js";
import { type Fleet, nodeChanged, readFleet } from "../core/fleet.js";
import { readQueue } from "../core/queue.js";
import { retryUntil } from "../core/retry-until.js";
import type { Services } from "../core/services.js";
import { backloggedJobs, longestWaitSeconds } from "../core/state.js";
import { digestOf } from "../core/submission.js";
import { notifyDispatcher } from "../core/wake.js";
import { type Operation, requireOwner } from "./caller.js";
import { isoTime } from "./lookup.js";
import { readWholeQueue } from "./whole-queue.js";

const MAX_ISOLATED_SHOWN = 100;
/** A call waits this long for the same user's other reservation to be made. */
const RESERVE_TIMEOUT_MS = 10_000;

export const capacity: Operation<"capacity"> = async (services) => {
  const state = await readState(services);
  const { fleet } = state;
  const { snapshot } = await readWholeQueue(services, state);
  return {
    clusters: fleet.config.clusters.map(clusterReporter(fleet, snapshot)),
    nodes: fleet.ledgers.filter(({ agent }) => agent).map((ledger) => nodeReport(services, ledger, fleet)),
    shares: fairShares(snapshot),
    licenses: new LicenseTracker(snapshot).report(),
  };
};

export const health: Operation<"health"> = async (services, _request, { user }) => {
  const [state, sweep] = await Promise.all([readState(services), services.store.sweeps.last()]);
  const now = isoTime(state.now);
  return {
    user,
    now,
    sweptAt: isoTime(sweep?.at),
    activeJobs: state.jobs.size + state.isolated.size + backloggedJobs(state),
    isolatedJobs: [...state.isolated.values()]
      .slice(0, MAX_ISOLATED_SHOWN)
      .map(({ id, reason }) => ({ id, reason })),
    longestWaitSeconds: longestWaitSeconds(state),
  };
};

/** Restoring a node also clears its record of failures. */
export const drainNode: Operation<"drainNode"> = async (services, { node, draining }) => {
  const fleet = await readFleet(services);
  const change = draining ? { draining } : { draining: undefined, health: undefined };
  return changed(
    services,
    await services.store.ledgers.changeNode(findNode(fleet, node), change),
    node,
    fleet,
  );
};

export const drainCluster: Operation<"drainCluster"> = async (services, { cluster: name, draining }) => {
  const { clusters } = (await readFleet(services)).config;
  const cluster = clusters.find((one) => one.name === name);
  if (!cluster)
    throw new NotFoundError(
      `there is no cluster ${name}: there are ${clusters.map((one) => one.name).join(", ")}`,
    );
  await services.store.configs.setDraining(name, draining);
  await services.store.fleetSummaries.remove();
  await notifyDispatcher(services, { settings: true });
  const state = await readState(services);
  return clusterReporter(state.fleet, (await readWholeQueue(services, state)).snapshot)(cluster);
};

export const reserve: Operation<"reserve"> = async (services, { memory, ...request }, caller) => {
  const { user = caller.user } = request;
  if (user !== caller.user && !caller.admin)
    throw new ForbiddenError(`only an admin may reserve a node for ${user}`);
  // The lock is needed because two calls that named different nodes would each find the allotment free.
  const lock = (): ReturnType<Locks["take"]> =>
    services.store.locks.take(`reserve#${digestOf(user)}`, services.now());
  const unlock = await retryUntil(services, services.now() + RESERVE_TIMEOUT_MS, lock, Boolean);
  if (!unlock) throw new ConflictError(`another node is being reserved for ${user}: try again in a minute`);
  try {
    return await reserveNode(services, { ...request, user, memoryMiB: memory });
  } finally {
    await unlock();
  }
};

async function reserveNode(services: Services, request: ReservationRequest): Promise<NodeReport> {
  const { user } = request;
  const state = await readState(services);
  const chosen = chooseReservation((await readQueue(state)).snapshot, request);
  const reservation = { user, class: chosen.class };
  const ledger = await services.store.ledgers.changeNode(
    findNode(state.fleet, chosen.node.name),
    { reservation },
    "reservation",
  );
  return changed(services, ledger, chosen.node.name, state.fleet);
}

export const unreserve: Operation<"unreserve"> = async (services, { node }, caller) => {
  const fleet = await readFleet(services);
  const ledger = findNode(fleet, node);
  if (!ledger.reservation) return nodeReport(services, ledger, fleet);
  requireOwner(caller, ledger.reservation.user, `the reservation of ${node}`);
  return changed(
    services,
    await services.store.ledgers.changeNode(ledger, { reservation: undefined }, "reservation"),
    node,
    fleet,
  );
};

function findNode({ ledgers }: Fleet, name: string): Ledger {
  const ledger = ledgers.find((one) => one.name === name && one.agent);
  if (!ledger) throw new NotFoundError(`there is no node ${name}; \`drover nodes\` lists them`);
  return ledger;
}

async function changed(
  services: Services,
  ledger: Ledger | undefined,
  name: string,
  fleet: Fleet,
): Promise<NodeReport> {
  if (!ledger) throw new ConflictError(`node ${name} was changed by someone else meanwhile: try again`);
  await nodeChanged(services, name);
  return nodeReport(services, ledger, fleet);
}

function nodeReport(services: Services, ledger: Ledger, fleet: Fleet): NodeReport {
  const { name, cluster, agent, bookings, reservation, seenAt } = ledger;
  return {
    name,
    cluster,
    ...nodeState(ledger, fleet, services.now()),
    tags: agent?.tags ?? [],
    capabilities: agent?.capabilities ?? [],
    capacity: agent?.capacity ?? NOTHING,
    booked: total(bookings.map(({ size }) => size)),
    attempts: bookings.length,
    reservation,
    seenAt: isoTime(seenAt),
  };
}

function clusterReporter(fleet: Fleet, snapshot: Snapshot): (cluster: Cluster) => ClusterReport {
  const waiting = waitingByCluster(snapshot);
  return ({ name, status, backend, tags }) => {
    const nodes = fleet.nodes.filter(({ cluster }) => cluster === name);
    const running = nodes.flatMap((node) => node.running);
    return {
      name,
      status,
      draining: fleet.drainingClusters.includes(name),
      backend: backend.type,
      tags,
      nodes: nodes.filter(({ isPlatform, state }) => !isPlatform && state !== "down" && state !== "draining")
        .length,
      capacity: totalCapacity(nodes),
      booked: total(running.map(({ size }) => size)),
      running: running.length,
      waiting: waiting.get(name) ?? 0,
    };
  };
}
