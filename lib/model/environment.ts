import { z } from "zod";

/** One Lambda function each, built from `functions/<name>.ts`. */
export const HANDLERS = [
  "admit",
  "run-tasks",
  "summarize",
  "size-attempt",
  "select-cluster",
  "await-capacity",
  "run",
  "settle",
  "dispatcher",
  "sweeper",
  "platform-event",
  "api",
  "configure",
] as const;
export type HandlerName = (typeof HANDLERS)[number];

/** What the construct gives every handler, and every handler parses when it starts. */
export const handlerEnvironmentSchema = z.object({
  /** Tells one deployment's metrics and events from another's in the same account. */
  DEPLOYMENT: z.string(),
  TABLE_NAME: z.string(),
  JOB_MACHINE_ARN: z.string(),
  TASK_MACHINE_ARN: z.string(),
  TIMER_MACHINE_ARN: z.string(),
  DISPATCHER_NAME: z.string(),
  RETENTION_DAYS: z.string().transform(Number).pipe(z.int().positive()),
  /** Names, with commas between them. */
  TRUSTED_ROLES: z.string().transform((names) => names.split(",").filter(Boolean)),
  /** The backend of the one cluster that a configuration without `clusters` gets. */
  DEFAULT_BACKEND: z.enum(["agents", "fargate"]),
});
export type HandlerEnvironment = z.input<typeof handlerEnvironmentSchema>;

export const DISPATCHER_TIMEOUT_SECONDS = 20;

/** Sent to the sweeper by a host that knows every earlier invocation to be dead, so that no lease is waited out. */
export const RESTART_EVENT = { source: "drover.restart" } as const;

/** The Timer machine sends the sweeper this source, with what is due: a dispatcher cycle, or a platform's deadline. */
export const TIMER_SOURCE = "drover.timer";
export const TIMER_KINDS = ["cycle", "platforms"] as const;
export type TimerKind = (typeof TIMER_KINDS)[number];

/** The error that AwaitCapacity ends with when an attempt leaves the queue without being booked. */
export const WITHDRAWN_ERROR = "Drover.Withdrawn";

/** What the handlers write to CloudWatch, and the alarms read. */
export const METRICS_NAMESPACE = "Drover";
export const LONGEST_WAIT_METRIC = "LongestWait";
export const ISOLATED_JOBS_METRIC = "IsolatedJobs";
export const CYCLE_METRICS = {
  time: "CycleTime",
  itemsRead: "CycleItemsRead",
  bookings: "CycleBookings",
  waitingAttempts: "WaitingAttempts",
  queuedJobs: "QueuedJobs",
} as const;
export const JOB_ISOLATED_MESSAGE = "A job is isolated";
export const HANDLER_FAILED_MESSAGE = "The handler failed";

/** How a job's end appears on EventBridge's default bus. */
export const JOB_ENDED_EVENT = { source: "drover", detailType: "Job Ended" } as const;

/** The keys of the stack's outputs. */
export const STACK_OUTPUTS = { endpoint: "DroverEndpoint", jobMachineArn: "DroverJobMachineArn" } as const;
