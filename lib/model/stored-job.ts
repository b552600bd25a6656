import type { JobSpec } from "./job.js";
import type { Completion, Progress } from "./progress.js";

/** The part of a job that changes, with enough of the rest to list it. */
export interface Job {
  id: string;
  name: string;
  user: string;
  class: string;
  submittedAt: number;
  /** The digest of the submitted document. It tells a repeated call from another job with the same key. */
  digest: string;
  /** This is the digest of the user and the key with which the job was submitted to the API. */
  keyDigest?: string;
  /** It rises each time that a manual retry or a skip reopens the finished job, which then has a new execution. */
  round: number;
  executionArn: string;
  progress: Progress;
  /** These are the caller's variables at the latest manual retry. They replace `callerEnv` for the retried tasks. */
  retryEnv?: Record<string, string>;
  /** The numbers of the pages that hold the statistics which `progress` leaves out. */
  statisticsPages?: number[];
  ended?: Completion & { at: number };
}

/** The part of a job that never changes, and so can be cached. */
export interface AdmittedJob {
  spec: JobSpec;
  folder?: string;
  /** These are the caller's PATH and toolchain variables. They are no part of any group's definition. */
  callerEnv?: Record<string, string>;
  warnings: string[];
  /** The version of the configuration that admitted the job. No step may use an older one. */
  configVersion: number;
  /** The position, among all the job's paged items, at which each page begins. */
  itemPages?: number[];
}
