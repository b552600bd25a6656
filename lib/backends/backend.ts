import type { Assignment } from "../model/agent-protocol.js";
import type { Evidence } from "../model/attempt.js";
import type { Cluster } from "../model/config.js";
import type { PlatformType } from "../model/platforms.js";
import type { LogPage } from "../model/report.js";
import type { TaskAttempt } from "../model/task.js";

/** Where attempts run. An agent fetches its own orders and reports what it sees, so this is all it is asked. */
export interface Backend {
  /** `after` is an earlier page's `next`. */
  readLog(attempt: TaskAttempt, after: string | undefined, now: number): Promise<LogPage>;
}

/** A backend that has to be told what to do. A handle is its own id for a container: a task's, or a job's. */
export interface Platform extends Backend {
  /** Makes one try. If it throws, the container may or may not have been started. */
  launch(request: LaunchRequest): Promise<LaunchAnswer>;
  /** The handles of what was launched for an attempt, the oldest first where that is known. */
  find(attemptId: string, queue: string | undefined): Promise<string[]>;
  /** One that the platform does not show is left out. */
  inspect(handles: string[]): Promise<ContainerStatus[]>;
  /** Makes one try, and does not wait for the exit. */
  stop(handle: string, reason: string): Promise<void>;
  /** The `detail` of a state-change event. */
  readEvent(detail: unknown): ContainerStatus;
  /** The wrapper's last word on an attempt, if it has reached the log. */
  closingLine(attemptId: string, logStream: string): Promise<string | undefined>;
}

export type Platforms = (type: PlatformType) => Promise<Platform>;

export interface LaunchRequest {
  assignment: Assignment;
  cluster: Cluster;
  /** The class's. */
  role?: string;
  /** How often the platform has said that it has no room. */
  refusals: number;
  /** Whether this caller, of the many in a burst, is the one to register a definition that is missing. */
  mayRegister(name: string): Promise<boolean>;
}

export type LaunchAnswer =
  { outcome: "launched"; handle: string } | { outcome: "throttled" | "full" | "refused"; reason: string };

/** One look at a container, by an event or a poll. */
export interface ContainerStatus {
  handle: string;
  /** Absent for one that this deployment did not launch. */
  attemptId?: string;
  startedAt?: number;
  logStream?: string;
  /** Whether somebody has told the platform to stop it. */
  stopped: boolean;
  /** Why it has not started, in the platform's words. */
  waitsFor?: string;
  /** Whether no wait will start it. */
  blocked?: boolean;
  /** Present once the exit is confirmed. */
  evidence?: Evidence;
}
