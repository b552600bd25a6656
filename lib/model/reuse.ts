import { z } from "zod";
import type { TaskRef } from "./execution.js";
import { MAX_GROUPS } from "./input-limits.js";

/** A result is what a task that succeeded leaves for its dependents and for later jobs. */
export interface TaskResult {
  /** This task ran the command. */
  madeBy: TaskRef;
  /** This is the digest of the manifest of its outputs. */
  files?: string;
  /** This is the JSON text that it wrote to DROVER_OUTPUT. */
  output?: string;
}

/** A resolution records what the resolver found out about a task, once its parents had ended. */
export interface Resolution {
  /** Of two resolutions with the same epoch of the job's progress, the first stands. */
  epoch: number;
  /** A task that runs has the digest of its input manifest, and the size of those files. */
  inputs?: string;
  inputBytes?: number;
  /** The task's result is cached under this key. A task that `--resume` keeps must still have this key. */
  key?: string;
  /** It tells why the task was not reused. */
  change?: string;
  reused?: TaskResult;
  /** It tells why the task failed without an attempt. */
  error?: string;
}

/** Holds the parts of the key with which a task last succeeded, so that a miss can be explained. */
export interface LastRun {
  /** Maps the words for each part of the task's definition to a short digest of it. */
  parts: Record<string, string>;
  inputs: string;
}

/** The dispatcher sends this to the resolver, which returns `request` with its answer. */
export const resolveRequestSchema = z.object({ job: z.string(), request: z.string() });
export type ResolveRequest = z.infer<typeof resolveRequestSchema>;

/** The resolver answers with the next stages of a batch of tasks. They count only in the same epoch. */
export interface Resolved extends ResolveRequest {
  epoch: number;
  groups: ResolvedGroup[];
  /** These groups have their tasks in the spec that is stored under `spec`. */
  expansion?: { spec: string; groups: number[] };
  warned?: { tasks: number; group: number; index: number; warning: string };
}

export interface ResolvedGroup {
  group: number;
  reused: number[];
  ready: number[];
  failed: number[];
  changes: Change[];
}

/** So many tasks of a group were not reused because of this change. */
export const changeSchema = z.object({ change: z.string(), tasks: z.int() });
export type Change = z.infer<typeof changeSchema>;

/** This is the change of a task that has nothing to be compared with. */
export const NEW_TASK = "no earlier run is on record";

/** A submission may say what to reuse besides the cache, and what not to reuse. */
export const reuseOptionsSchema = z.object({
  /** This job's unchanged successes are kept, in groups that declare no files. */
  resume: z.string().min(1).optional(),
  /** Each is `GROUP` or `GROUP=ITEMS`. */
  rerun: z.array(z.string().max(65_536)).max(MAX_GROUPS).optional(),
  noCache: z.boolean().optional(),
});
export type ReuseOptions = z.infer<typeof reuseOptionsSchema>;

export const MAX_JOB_FILES = 20;

/** These are the digests of the job file and its item files at submission, so that `retry` can tell if they changed. */
export const jobFilesSchema = z
  .array(z.object({ path: z.string().max(4096), sha256: z.string().max(64) }))
  .max(MAX_JOB_FILES);
export type JobFiles = z.infer<typeof jobFilesSchema>;

export function laterEpoch(stored: Resolution, next: Resolution): Resolution {
  return next.epoch > stored.epoch ? next : stored;
}
