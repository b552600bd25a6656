import type { Config, SchedulingClass } from "../../model/config.js";
import { ConflictError, ForbiddenError, InputError, NotFoundError } from "../../model/errors.js";
import type { NodeLoad, Snapshot } from "../../model/load.js";
import { formatMiB } from "../../model/units.js";
import { isMember, isPreemptable, userRule } from "./classes.js";
import { QuotaTracker } from "./quotas.js";

export interface ReservationRequest {
  user: string;
  class?: string;
  node?: string;
  cluster?: string;
  memoryMiB?: number;
}

/**
 * Chooses the node to reserve. Attempts that already run there are left to finish, so it prefers the node with the
 * fewest attempts of other users, and then the smallest.
 */
export function chooseReservation(
  snapshot: Snapshot,
  request: ReservationRequest,
): { node: NodeLoad; class: string } {
  const { config, nodes } = snapshot;
  const { user } = request;
  const schedulingClass = reservationClass(request, config);
  if (request.cluster !== undefined && !config.clusters.some(({ name }) => name === request.cluster)) {
    throw new NotFoundError(`there is no cluster "${request.cluster}"`);
  }

  const named = nodes.find(({ name }) => name === request.node);
  if (request.node !== undefined && !named) throw new NotFoundError(`there is no node "${request.node}"`);
  if (named?.reservation?.user === user) return { node: named, class: named.reservation.class };

  const considered = named
    ? [named]
    : nodes.filter(({ cluster }) => cluster === (request.cluster ?? cluster));
  const strangers = new Set(snapshot.jobs.filter((job) => job.user !== user).map(({ id }) => id));
  const inTheWay = ({ running }: NodeLoad): number => running.filter(({ job }) => strangers.has(job)).length;
  const free = considered
    .filter((node) => objection(node, request, schedulingClass) === undefined)
    .sort((a, b) => inTheWay(a) - inTheWay(b) || a.capacity.memoryMiB - b.capacity.memoryMiB);
  if (free.length === 0) {
    const reasons = considered
      .slice(0, 5)
      .map((node) => `${node.name} ${objection(node, request, schedulingClass)}`);
    throw new ConflictError(`no node can be reserved: ${reasons.join("; ") || "none has joined"}`);
  }

  const { allotmentMiB } = userRule(user, config);
  const jobs = new Map(snapshot.jobs.map((job) => [job.id, job]));
  const heldBeside = (node: NodeLoad): number => {
    const others = nodes.filter((other) => other !== node);
    return new QuotaTracker(config, others, jobs).allotted(user);
  };
  const held = new QuotaTracker(config, nodes, jobs).allotted(user);
  const heldWith = (node: NodeLoad): number =>
    node.capacity.memoryMiB + (node.running.length > inTheWay(node) ? heldBeside(node) : held);
  const node = free.find((one) => heldWith(one) <= allotmentMiB);
  if (node) return { node, class: schedulingClass.name };

  const smallest = Math.min(...free.map(({ capacity }) => capacity.memoryMiB));
  throw new ConflictError(
    `a node of ${formatMiB(smallest)} would pass the allotment of ${user}, who holds ${formatMiB(held)} of ` +
      `${formatMiB(allotmentMiB)}: give a node back, or ask an admin to raise "allotment"`,
  );
}

function reservationClass({ class: name, user }: ReservationRequest, { classes }: Config): SchedulingClass {
  const reservable = classes.filter((one) => !isPreemptable(one));
  const choices =
    reservable.length > 0 ? `use one of ${reservable.map((one) => one.name).join(", ")}` : "add one";
  const schedulingClass = classes.find((one) =>
    name === undefined ? one.policy === "RESERVE" && one.default : one.name === name,
  );
  if (!schedulingClass) {
    throw new InputError(
      `there is no ${name === undefined ? "default RESERVE class" : `class "${name}"`}: ${choices}`,
    );
  }
  if (isPreemptable(schedulingClass)) {
    throw new InputError(
      `class "${schedulingClass.name}" is FAIR_SHARE, and a reservation needs RESERVE or FIXED_SHARE: ${choices}`,
    );
  }
  if (!isMember(user, schedulingClass)) {
    throw new ForbiddenError(`${user} is not among the users of class "${schedulingClass.name}"`);
  }
  return schedulingClass;
}

function objection(
  node: NodeLoad,
  request: ReservationRequest,
  schedulingClass: SchedulingClass,
): string | undefined {
  const { cluster = node.cluster, memoryMiB = 0 } = request;
  if (node.isPlatform) return "is a cluster whose platform chooses the machines";
  if (node.reservation) return `is reserved by ${node.reservation.user}`;
  if (node.state !== "up") return `is ${node.state}`;
  if (node.cluster !== cluster) return `is not in cluster "${cluster}"`;
  if (schedulingClass.clusters && !schedulingClass.clusters.includes(cluster))
    return `is outside the clusters of class "${schedulingClass.name}"`;
  if (node.capacity.memoryMiB < memoryMiB) return `has only ${formatMiB(node.capacity.memoryMiB)}`;
  return undefined;
}
