import type { Attempt, EndedAttempt, Intervention } from "./attempt.js";
import type { Execution } from "./execution.js";
import type { Completion } from "./progress.js";
import type { NextAction, Token } from "./steps.js";

/** An attempt as its task stores it. */
export interface TaskAttempt extends Attempt {
  id: string;
  /** The name of the ledger that holds its booking. */
  ledger: string;
  /** The CloudWatch stream that holds its output, if it ran on Fargate or Batch. */
  logStream?: string;
  /** The task token of the Run state. It is cleared when the attempt is settled. */
  runToken?: Token;
  /** What Settle decided. It is kept so that settling twice decides only once. */
  settled?: NextAction;
}

export type LastAttempt = Pick<EndedAttempt, "cause" | "cpus" | "memoryMiB" | "timeSeconds">;

/** A task's stored record. It is created by the task's first attempt. */
export interface Task {
  /** The one execution that may retry the task or give it up. */
  owner: Execution;
  attempts: TaskAttempt[];
  /** How many attempts have been made, including archived ones. */
  attemptCount: number;
  /** How many pages of attempts have been moved to items of their own, to keep this one small. */
  archivedPages?: number;
  interventions?: Intervention[];
  /** A manual retry goes on from this, which is the last attempt of the rounds before it. */
  beforeRetry?: LastAttempt;
  /** How many executions have died and been replaced in this round. */
  replacements?: number;
  /** The JSON text that the successful attempt wrote to DROVER_OUTPUT. */
  output?: string;
  outcome?: Completion;
}

export function hasEnded(attempt: TaskAttempt): attempt is TaskAttempt & EndedAttempt {
  return attempt.cause !== undefined;
}

/** A node's ledger has the node's name, while a Fargate or Batch cluster has several ledgers with other names. */
export function isOnPlatform({ node, ledger }: TaskAttempt): boolean {
  return node !== ledger;
}
