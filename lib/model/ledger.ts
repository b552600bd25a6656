import type { Stop } from "./attempt.js";
import type { PlatformType } from "./platforms.js";
import type { Resources, Size } from "./resources.js";

/** A node with its bookings. A Fargate or Batch cluster has several ledgers, called shards, which have no agent. */
export interface Ledger {
  name: string;
  cluster: string;
  /** It changes with everything that a new booking depends on. A release only frees capacity, and leaves it alone. */
  version: string;
  bookings: Booking[];
  agent?: AgentRecord;
  seenAt: number;
  /** When a sweep first found the node silent. */
  suspectedAt?: number;
  /** Why the node is down. */
  down?: string;
  draining?: boolean;
  reservation?: Reservation;
  health?: NodeHealth;
}

/** The capacity that one attempt holds, from the dispatcher's decision until its exit is confirmed. */
export interface Booking {
  /** The attempt's id. */
  id: string;
  ledger: string;
  size: Size;
  bookedAt: number;
  /** The attempt's number, which the Run step sets once it has recorded the attempt. */
  number?: number;
  startedAt?: number;
  stop?: Stop;
  /** A speculative copy of the attempt has been started. */
  copied?: true;
  /** The straggler scan ignores it, because its task may have no more interventions or its copy has failed. */
  leftToFinish?: true;
  /** On Fargate and Batch, the intent to launch a container is recorded before the call is made. */
  launch?: PlatformLaunch;
  /** The platform's own id for the container. */
  handle?: string;
}

export interface PlatformLaunch {
  platform: PlatformType;
  queue?: string;
  /** A call may be under way until this time. If it has passed and there is no handle, an answer was lost. */
  claimedUntil?: number;
  /** An earlier call's answer was lost, so there may be more than one container. */
  inDoubt?: boolean;
  /** How often the platform has said that it has no capacity. */
  refusals?: number;
  /** Why the container has not started, in the platform's words. */
  waitsFor?: string;
  /** When a sweep first found that the platform does not show the container. */
  missingSince?: number;
}

/** What an agent said of itself when it joined. */
export interface AgentRecord {
  boot: string;
  /** The IAM identity that joined. No other user or role may report for the node. */
  principal: string;
  joinedAt: number;
  capacity: Resources;
  tags: string[];
  capabilities?: string[];
  callEverySeconds: number;
}

/** A whole node that one user has taken with `drover reserve`. */
export interface Reservation {
  user: string;
  class: string;
}

/** The record of a node's failures. It is absent while the node has none. */
export interface NodeHealth {
  /** A strike is a task that failed or straggled on this node, and then succeeded on another. */
  strikes: number;
  /** The ids of the latest strikes, so that one that is reported twice counts once. */
  recent: string[];
  /** The end time of the last success that halved the strikes, so that it too counts once. */
  decayedAt?: number;
  aside?: { since: number; until: number; failedProbes: number };
}

/** Until Run has recorded its attempt, a booking is not handed to an agent or a platform. */
export function hasAttempt({ number }: Booking): boolean {
  return number !== undefined;
}

export function isShard({ agent }: Ledger): boolean {
  return agent === undefined;
}

/** A node's bookings share one item of 400 KB, so it runs this many attempts at most, however small they are. */
export const MAX_BOOKINGS = 512;
