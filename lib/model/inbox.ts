import type { StoredConfig } from "./config.js";
import type { AttemptRef, JobRef, TaskRef } from "./execution.js";
import type { TaskOutcome } from "./progress.js";
import type { Sizing, Token } from "./steps.js";

/** Everything that the dispatcher has been told, and has not yet dealt with. */
export interface InboxContent {
  config?: StoredConfig;
  jobs: JobEntry[];
  waiters: Waiter[];
  outcomes: TaskOutcome[];
  backoffs: Backoff[];
  drainingClusters: string[];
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
