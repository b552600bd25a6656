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

/** How an invocation or a task token ended. An output is JSON text. */
export type Outcome = { output: string } | Failure;

/** What an execution is doing within its current state. */
export type Phase =
  | { kind: "arriving" }
  /** In a Wait state, or before a retry. */
  | { kind: "sleeping"; until: number }
  | { kind: "invoking"; functionName: string; payload: string; nonce?: string; answer?: Outcome }
  | { kind: "waiting"; nonce: string; answer?: Outcome };

export interface Position {
  state: string;
  /** The state's input, as JSON text. */
  input: string;
  enteredAt: number;
  /** The retries made so far, for each of the state's retriers. */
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
  /** Present for as long as it runs. */
  position?: Position;
}

export interface HistoryEvent {
  id: number;
  time: number;
  type: string;
  details: Record<string, unknown>;
}

/** Where executions live. The engine keeps none in memory, and saves each change with its events as one. */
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
