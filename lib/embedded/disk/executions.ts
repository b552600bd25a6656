import {
  type Execution,
  type ExecutionStore,
  executionArnOf,
  type HistoryEvent,
  type Status,
} from "../states/execution.js";
import { type Database, sortable } from "./database.js";

export type Summary = Pick<Execution, "name" | "status" | "startedAt" | "stoppedAt">;

export interface PageRequest {
  limit: number;
  /** This is the cursor that the previous page returned. */
  after?: string;
}

export interface Page<T> {
  items: T[];
  cursor?: string;
}

// A page of history also ends at this size, as the service's does, since an event can be 256 KB.
const PAGE_BYTES = 1024 * 1024;

// An ARN never holds a space, so a space can safely mark its end in a key.
const executionKey = (arn: string): string => `execution ${arn}`;
const historyPrefix = (arn: string): string => `history ${arn} `;
const listPrefix = (machineArn: string, status: Status | "ALL"): string => `list ${machineArn} ${status} `;
const listKey = ({ machineArn, startedAt, name }: Execution, status: Status | "ALL"): string =>
  `${listPrefix(machineArn, status)}${sortable(startedAt)} ${name}`;

/**
 * Stores executions and their histories on disk. Each status has its own list, so a listing reads only what
 * it needs.
 */
export class StoredExecutions implements ExecutionStore {
  constructor(private readonly database: Database) {}

  get(arn: string): Execution | undefined {
    const stored = this.database.get(executionKey(arn));
    return stored === undefined ? undefined : JSON.parse(stored);
  }

  save(execution: Execution, newEvents: HistoryEvent[]): void {
    const { arn, name, status, startedAt, stoppedAt } = execution;
    this.database.put(executionKey(arn), JSON.stringify(execution));
    for (const event of newEvents)
      this.database.put(historyPrefix(arn) + sortable(event.id), JSON.stringify(event));
    if (status === "RUNNING" && newEvents[0]?.id !== 1) return;

    const summary = JSON.stringify({ name, status, startedAt, stoppedAt } satisfies Summary);
    if (status !== "RUNNING") this.database.delete(listKey(execution, "RUNNING"));
    this.database.put(listKey(execution, status), summary);
    this.database.put(listKey(execution, "ALL"), summary);
  }

  /** Lists executions, newest first. */
  list(machineArn: string, status: Status | undefined, request: PageRequest): Promise<Page<Summary>> {
    return this.page(listPrefix(machineArn, status ?? "ALL"), true, request);
  }

  history(arn: string, reverse: boolean, request: PageRequest): Promise<Page<HistoryEvent>> {
    return this.page(historyPrefix(arn), reverse, request);
  }

  /** Returns the ARNs of the running executions, oldest first. */
  async runningArns(machineArn: string): Promise<string[]> {
    const arns: string[] = [];
    for await (const [, value] of this.database.entries(listPrefix(machineArn, "RUNNING"))) {
      arns.push(executionArnOf(machineArn, (JSON.parse(value) as Summary).name));
    }
    return arns;
  }

  /** Removes the executions that closed before a time, and yields after each one. */
  async *expire(machineArn: string, closedBefore: number): AsyncGenerator<void> {
    const range = { lt: sortable(closedBefore) };
    for await (const [, value] of this.database.entries(listPrefix(machineArn, "ALL"), range)) {
      const execution = this.get(executionArnOf(machineArn, (JSON.parse(value) as Summary).name));
      if (execution?.stoppedAt === undefined || execution.stoppedAt >= closedBefore) continue;
      for (let id = 1; id <= execution.eventCount; id++)
        this.database.delete(historyPrefix(execution.arn) + sortable(id));
      this.database.delete(listKey(execution, execution.status));
      this.database.delete(listKey(execution, "ALL"));
      this.database.delete(executionKey(execution.arn));
      yield;
    }
  }

  private async page<T>(prefix: string, reverse: boolean, { limit, after }: PageRequest): Promise<Page<T>> {
    const items: T[] = [];
    let cursor: string | undefined;
    let bytes = 0;
    const range = { reverse, limit: limit + 1, [reverse ? "lt" : "gt"]: after };
    for await (const [key, value] of this.database.entries(prefix, range)) {
      if (items.length === limit || bytes >= PAGE_BYTES) return { items, cursor };
      items.push(JSON.parse(value));
      bytes += value.length;
      cursor = key;
    }
    return { items };
  }
}
