import type { Config, SchedulingClass } from "./config.js";
import type { Resources, Size } from "./resources.js";

/** This is what the policies see of the machines and of the work that wants them. Times are epoch milliseconds. */
export interface Snapshot {
  config: Config;
  nodes: NodeLoad[];
  jobs: JobDemand[];
  waiting: WaitingAttempt[];
}

/** A `probing` node has been set aside, and takes one attempt at a time until one succeeds. */
export const NODE_STATES = ["up", "draining", "set-aside", "probing", "down"] as const;
export type NodeState = (typeof NODE_STATES)[number];

/** A node, or a whole Fargate or Batch cluster seen as one node that bears the cluster's name. */
export interface NodeInfo {
  name: string;
  cluster: string;
  state: NodeState;
  /** For a Fargate or Batch cluster, `maxCpus` and as much of the rest as could go with it. */
  capacity: Resources;
  /** The most that one attempt can be given: the capacity, on a real node. */
  largest: Resources;
  /** A platform finds the machines itself, so the limits on a pass over one node do not apply. */
  isPlatform: boolean;
  tags: string[];
  reservation?: { user: string; class: string };
}

export interface NodeLoad extends NodeInfo {
  running: RunningAttempt[];
}

/** Stands for `count` nodes that are alike and equally busy, and bears the name of one of them. */
export interface NodeSummary extends NodeInfo {
  count: number;
  /** These two are of each one of the nodes. */
  attempts: number;
  booked: Resources;
}

/** All that sizing and placement need to know of the machines. */
export interface FleetSummary {
  config: Config;
  configVersion: number;
  nodes: NodeSummary[];
}

/** Booked on a node, and holding its capacity until its exit is confirmed. */
export interface RunningAttempt {
  id: string;
  job: string;
  group: number;
  index: number;
  size: Size;
  speculative: boolean;
  bookedAt: number;
  startedAt?: number;
  stopping: boolean;
  /** The id of the waiting attempt for which this one was preempted. */
  preemptedFor?: string;
}

export interface JobDemand {
  id: string;
  user: string;
  class: SchedulingClass;
  priority: number;
  submittedAt: number;
  /** These are the groups with open tasks, and the first of those with ready ones. */
  groups: GroupDemand[];
}

export interface GroupDemand {
  group: number;
  /** Tasks that could run, and have no execution yet. */
  ready: number;
  /** Tasks with an execution: being sized, waiting, running or settling. */
  open: number;
  succeeded: number;
  /** What a ready task is likely to ask for, and where. */
  size: Size;
  clusters: string[];
  nodeTags: string[];
  maxRunning?: number;
}

export interface WaitingAttempt {
  id: string;
  job: string;
  group: number;
  index: number;
  size: Size;
  /** The selected cluster, then any that may take the attempt if they have free capacity first. Empty if none can hold it. */
  clusters: string[];
  nodeTags: string[];
  /** Nodes to keep off, where another could hold the attempt. */
  avoid: string[];
  /** Whether it would be retried after a failed exit, and so can afford to try a node that is `probing`. */
  mayProbe?: boolean;
  speculative: boolean;
  since: number;
  /** The node on which attempts were preempted for it. */
  nominatedNode?: string;
}

/** Both a snapshot and a fleet's summary serve where only the kinds of node matter. */
export interface FleetInfo {
  config: Config;
  nodes: NodeInfo[];
}
