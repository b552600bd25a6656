import { z } from "zod";
import { selectorCallSchema } from "./attempt.js";
import { attemptRefSchema } from "./execution.js";
import { sizeSchema } from "./resources.js";
import { Spelling } from "./spelling.js";

// The input of each state of the Task machine. Each state adds what it decided and why, for whoever reads the execution.

export const sizeAttemptInput = attemptRefSchema.extend({
  /** The clusters on which the task did not start in time. */
  excludedClusters: z.array(z.string()).default([]),
  /** When the attempt first began to wait, if it has been sent back to select a cluster again. */
  waitingSince: z.number().optional(),
});
export type SizeAttemptInput = z.infer<typeof sizeAttemptInput>;

const sizingSchema = z.object({ size: sizeSchema, reason: z.string(), belowRequest: z.boolean() });
export type Sizing = z.infer<typeof sizingSchema>;

export const selectClusterInput = sizeAttemptInput.extend({
  task: z.string(),
  /** It is true if no attempt came before that affects its size. */
  first: z.boolean(),
  sizing: sizingSchema,
});
export type SelectClusterInput = z.infer<typeof selectClusterInput>;

const placementSchema = z.object({
  /** The selected cluster, then any that may take the attempt if they have free capacity first. */
  clusters: z.array(z.string()),
  rationale: z.string(),
  selectors: z.array(selectorCallSchema),
  avoid: z.array(z.string()),
  configVersion: z.int(),
});

export const awaitCapacityInput = selectClusterInput.extend({ placement: placementSchema });
export type AwaitCapacityInput = z.infer<typeof awaitCapacityInput>;

/** The dispatcher's answer to AwaitCapacity. It sizes the attempt once more, by the newest history. */
const bookedSchema = z.object({
  cluster: z.string(),
  node: z.string(),
  ledger: z.string(),
  sizing: sizingSchema,
});
export type Booked = z.infer<typeof bookedSchema>;

export const runInput = awaitCapacityInput.extend({ booked: bookedSchema });
export type RunInput = z.infer<typeof runInput>;

/** The dispatcher's other answer, by which the waiter leaves the queue without an attempt. */
const withdrawalSchema = z.object({
  action: z.enum(["cancel", "place-again"]),
  reason: z.string(),
  exclude: z.array(z.string()).optional(),
  since: z.number().optional(),
});
export type Withdrawal = z.infer<typeof withdrawalSchema>;
export const withdrawalSpelling = new Spelling<Withdrawal>({ exclude: "passOver" });

export const settleInput = sizeAttemptInput.extend({
  booked: bookedSchema.pick({ ledger: true }).optional(),
  withdrawn: z
    .object({ Cause: z.string() })
    .transform(({ Cause }): unknown => withdrawalSpelling.read(JSON.parse(Cause)))
    .pipe(withdrawalSchema)
    .optional(),
});
export type SettleInput = z.infer<typeof settleInput>;

/** What the Retry? state acts on. */
export interface NextAction {
  action: "retry" | "back-off" | "fail" | "done";
  reason: string;
  waitSeconds?: number;
}

/** The task token of a state that waits to be answered. */
export interface Token {
  token: string;
  /** How many times the state has been retried. Each try has a new token. */
  tries: number;
}

export function withToken<Input>(input: z.ZodType<Input>): z.ZodType<Token & { input: Input }> {
  return z.object({ input, token: z.string(), tries: z.int() });
}

export const stepSpelling = new Spelling<SizeAttemptInput>({
  iteration: "turn",
  excludedClusters: "passedOver",
});

/** Parses a state's input as an execution spells it. */
export function stepInput<Input>(schema: z.ZodType<Input>): z.ZodType<Input> {
  return z.preprocess(stepSpelling.read, schema);
}

/** The most that a Fail state's cause may hold. */
export const MAX_CAUSE_CHARACTERS = 32_768;
