export const MAX_DATA_BYTES = 262_144;
export const MAX_EVENTS = 25_000;

export const STATUSES = [
  "RUNNING",
  "SUCCEEDED",
  "FAILED",
  "TIMED_OUT",
  "ABORTED",
  "PENDING_REDRIVE",
] as const;
export type Status = (typeof STATUSES)[number];

export interface Failure {
  error?: string;
  cause?: string;
}

/** An invocation or a task token ends with this result. An output is JSON text. */
export type StepResult = { output: string } | Failure;

/**
 * The phase says what an execution is doing within its current state. Its kinds are stored, so they cannot be
 * renamed.
 */
export type Phase =
  | { kind: "arriving" }
  /** An execution sleeps in a Wait state, and before a retry. */
  | { kind: "sleeping"; until: number }
  | { kind: "invoking"; functionName: string; payload: string; nonce?: string; answer?: StepResult }
  | { kind: "waiting"; nonce: string; answer?: StepResult };

export interface Position {
  state: string;
  /** This is the state's input, as JSON text. */
  input: string;
  enteredAt: number;
  /** This counts the retries made so far, for each of the state's retriers. */
  retries: number[];
  phase: Phase;
}

export interface Execution extends Failure {
  arn: string;
  machineArn: string;
  name: string;
  input: string;
  status: Status;
  startedAt: number;
  stoppedAt?: number;
  output?: string;
  eventCount: number;
  /** An execution has a position only while it is running. */
  position?: Position;
}

export interface HistoryEvent {
  id: number;
  time: number;
  type: string;
  details: Record<string, unknown>;
}

/** The engine keeps no execution in memory. It saves each change to this store together with its events. */
export interface ExecutionStore {
  get(arn: string): Execution | undefined;
  save(execution: Execution, newEvents: HistoryEvent[]): void;
}

export function executionArnOf(machineArn: string, name: string): string {
  return `${machineArn.replace(":stateMachine:", ":execution:")}:${name}`;
}

export function machineArnOf(executionArn: string): string {
  return executionArn.slice(0, executionArn.lastIndexOf(":")).replace(":execution:", ":stateMachine:");
}
