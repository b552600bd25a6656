import { type Cluster, isPlatform } from "../../model/config.js";
import type { NodeSummary } from "../../model/load.js";
import {
  DIMENSIONS,
  fits,
  minus,
  NOTHING,
  plus,
  type Resources,
  roundCpus,
  type Size,
} from "../../model/resources.js";
import { plural } from "../../model/units.js";
import { platformCapacity, shapeOn } from "./shapes.js";

export interface Selection {
  cluster: string;
  rationale: string;
}

/** Describes how busy a cluster is, over the nodes that are up and not reserved. Selector scripts see this. */
export interface ClusterLoad {
  nodes: number;
  running: number;
  capacity: Resources;
  free: Resources;
  /** This many attempts of the task's size could start now. Scripts use this name, so it cannot change. */
  room: number;
}

type UsableNode = Pick<NodeSummary, "capacity" | "largest" | "count" | "attempts" | "booked">;

export function loadOf(cluster: Cluster, size: Size, nodes: NodeSummary[]): ClusterLoad {
  const open = usableNodes(cluster, nodes);
  const shape = shapeOn(cluster, size);
  const sum = (ofEach: (node: UsableNode) => number): number =>
    open.reduce((all, node) => all + node.count * ofEach(node), 0);
  const totalOf = (ofEach: (node: UsableNode) => Resources): Resources =>
    open.reduce((all, node) => plus(all, ofEach(node), node.count), NOTHING);
  return {
    nodes: sum(() => 1),
    running: sum(({ attempts }) => attempts),
    capacity: totalOf(({ capacity }) => capacity),
    free: totalOf(freeOn),
    room: sum((node) => (shape && fits(shape, node.largest) ? timesFitting(shape, freeOn(node)) : 0)),
  };
}

function usableNodes(cluster: Cluster, nodes: NodeSummary[]): UsableNode[] {
  const own = nodes.filter((node) => node.cluster === cluster.name);
  if (own.length === 0 && isPlatform(cluster))
    return [{ ...platformCapacity(cluster), count: 1, attempts: 0, booked: NOTHING }];
  return own.filter(({ state, reservation }) => state === "up" && !reservation);
}

function freeOn({ capacity, booked }: UsableNode): Resources {
  return minus(capacity, booked);
}

function timesFitting(size: Resources, free: Resources): number {
  const times = DIMENSIONS.filter((dimension) => size[dimension] > 0).map((dimension) =>
    // 0.3 / 0.1 is just under 3 in floating point.
    Math.floor(dimension === "cpus" ? roundCpus(free.cpus / size.cpus) : free[dimension] / size[dimension]),
  );
  return Math.max(0, Math.min(...times));
}

/** Picks the candidate that could start the most attempts of this size. A tie goes to the largest, then the first. */
export function mostFree(candidates: Cluster[], size: Size, nodes: NodeSummary[]): Selection {
  const { name, room } = pick(
    candidates
      .map((cluster) => ({ name: cluster.name, ...loadOf(cluster, size, nodes) }))
      .sort((a, b) => b.room - a.room || b.capacity.cpus - a.capacity.cpus),
    0,
  );
  if (candidates.length === 1) return { cluster: name, rationale: "the only candidate" };
  const among = plural(candidates.length, "candidate");
  return {
    cluster: name,
    rationale:
      room > 0
        ? `the most free of ${among}, with room for ${plural(room, "such attempt")}`
        : `the largest of ${among}, none of which had room`,
  };
}

export function atRandom(candidates: Cluster[], random: () => number): Selection {
  const { name } = pick(candidates, Math.floor(random() * candidates.length));
  return { cluster: name, rationale: `picked at random from ${plural(candidates.length, "candidate")}` };
}

function pick<Candidate>(candidates: Candidate[], at: number): Candidate {
  const candidate = candidates[at];
  if (!candidate) throw new RangeError("there is no candidate to select");
  return candidate;
}
