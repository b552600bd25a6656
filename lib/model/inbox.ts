import type { AttemptRef, JobRef, TaskRef } from "./execution.js";
import type { TaskOutcome } from "./progress.js";
import type { Sizing, Token } from "./steps.js";

/**
 * Tells the dispatcher what has changed, so that it reads nothing else. It is sent after the change has been
 * written. A notice that comes twice does no harm.
 */
export interface Notice {
  outcome?: TaskOutcome;
  job?: JobRef;
  ledger?: string;
  /** The name of a new waiter or backoff. */
  waiting?: string;
  /** The configuration has changed, or a cluster was drained or restored. */
  settings?: true;
}

/** The entry of a job whose execution has not ended. */
export interface JobEntry extends JobRef {
  executionArn: string;
  /** When the entry was last written by a call that submits or reopens the job. */
  since: number;
  /** The task token of the RunTasks state. It is cleared once it has been answered. */
  token?: string;
  /** The job's execution has died, so the sweeper ends the job in its place. */
  orphaned?: boolean;
  /** The owner and the class are repeated here, in case the job cannot be read. Format 1 lacks them. */
  user?: string;
  class?: string;
  /** The backlog to which the job was last moved. */
  backlog?: string;
  /** Why the dispatcher has isolated the job. */
  isolated?: string;
  /** The job was cancelled while it was isolated. */
  cancelled?: boolean;
}

/** A job that waits behind others of its kind, and that no cycle reads until its turn is near. */
export interface BackloggedJob extends JobRef {
  since: number;
  /** The number of its tasks that are ready. */
  tasks: number;
}

/** An execution that is in the AwaitCapacity state. */
export interface Waiter extends AttemptRef, Token {
  sizing: Sizing;
  /** The round's first attempt is sized once more when it is booked. */
  first: boolean;
  clusters: string[];
  avoid: string[];
  excludedClusters: string[];
  configVersion: number;
  since: number;
  /** The node on which other attempts were preempted for this one. */
  nominatedNode?: string;
}

/** A task that is waiting before a retry, so that no capacity needs to be kept for it. */
export interface Backoff extends TaskRef {
  until: number;
}
