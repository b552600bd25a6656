import { z } from "zod";
import { sizeSchema } from "./resources.js";

/** Why Drover itself ends an attempt. */
export const STOP_CAUSES = [
  "straggler",
  "preempted",
  "superseded",
  "cancelled",
  "timeout",
  "node-lost",
  "launch-failed",
] as const;
export type StopCause = (typeof STOP_CAUSES)[number];

export const causeSchema = z.enum(["success", "exit", "out-of-memory", "interrupted", ...STOP_CAUSES]);
export type Cause = z.infer<typeof causeSchema>;

export const MAX_OUTPUT_BYTES = 4096;

/** What an agent or a platform saw when an attempt ended. Times here and below are epoch milliseconds. */
export const evidenceSchema = z.object({
  startedAt: z.number().optional(),
  endedAt: z.number(),
  /** The main process's; 128 plus the signal's number if it was killed. Absent if it never ran, or was lost. */
  exitCode: z.int().optional(),
  /** What the node or platform says happened, beyond the exit code. */
  observed: z.enum(["out-of-memory", "timeout", "interrupted", "node-lost", "launch-failed"]).optional(),
  /** Its own words for it. */
  detail: z.string().max(1000).optional(),
  /** A failed launch that no retry can mend, such as an image that does not exist. */
  permanent: z.boolean().optional(),
  /** Whether the peak was measured, or the kill made, by a means that tells memory kills from other kills. */
  memoryWatched: z.boolean().optional(),
  peakMiB: z.number().nonnegative().optional(),
  /** The JSON text written to DROVER_OUTPUT, or why it was refused. */
  output: z.string().max(MAX_OUTPUT_BYTES).optional(),
  outputError: z.string().max(1000).optional(),
});
export type Evidence = z.infer<typeof evidenceSchema>;

/** Drover's own recorded decision to end an attempt. */
export interface Stop {
  cause: StopCause;
  reason: string;
  /** The waiting attempt that a preemption makes room for. */
  preemptedFor?: string;
}

export const selectorCallSchema = z.object({
  selector: z.string(),
  outcome: z.enum(["selected", "no-preference", "error", "timeout", "not-a-candidate"]),
  cluster: z.string().optional(),
  detail: z.string().optional(),
});
export type SelectorCall = z.infer<typeof selectorCallSchema>;

export const attemptSchema = sizeSchema.extend({
  number: z.int(),
  /** Why it got its size. */
  sizeReason: z.string(),
  /** Whether a learned size gave it less memory than was requested, so that a kill is Drover's doing. */
  belowRequest: z.boolean().optional(),
  cluster: z.string(),
  node: z.string(),
  /** Why it went to its cluster. */
  rationale: z.string(),
  /** The selectors that were asked first, and passed. */
  selectors: z.array(selectorCallSchema).optional(),
  speculative: z.boolean(),
  startedAt: z.number().optional(),
  endedAt: z.number().optional(),
  cause: causeSchema.optional(),
  /** More on the cause, or a warning on a success. */
  detail: z.string().optional(),
  /** Whether no retry can mend the cause. */
  permanent: z.boolean().optional(),
  exitCode: z.int().optional(),
  peakMiB: z.number().optional(),
});
export type Attempt = z.infer<typeof attemptSchema>;
export type EndedAttempt = Attempt & { cause: Cause; endedAt: number };

/** What was done about a straggling attempt, and on what evidence. */
export const interventionSchema = z.object({
  attempt: z.int(),
  action: z.enum(["restart", "speculate"]),
  baselineMs: z.number(),
  thresholdMs: z.number(),
  /** How long the attempt had run. */
  runtimeMs: z.number(),
});
export type Intervention = z.infer<typeof interventionSchema>;

export const interventionOutcomeSchema = z.enum(["pending", "faster", "no-faster", "not-run"]);
export type InterventionOutcome = z.infer<typeof interventionOutcomeSchema>;
