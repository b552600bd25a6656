import type { HistoryEvent } from "@aws-sdk/client-sfn";
import { InputError } from "../../model/errors.js";
import { type Execution, executionName, jobExecutionName, parseAttemptId } from "../../model/execution.js";
import { groupAt, type JobSpec } from "../../model/job.js";
import { countWithin } from "../../model/payload-limits.js";
import type { ExecutionReport } from "../../model/report.js";
import type { Job } from "../../model/stored-job.js";
import { MIB } from "../../model/units.js";
import { firstExecution } from "../../policy/progress/progress.js";
import type { Services } from "../core/services.js";
import type { Operation } from "./caller.js";
import { findScope } from "./lookup.js";

/** Only this many of the newest executions are shown, because each takes a call that has a low quota. */
const MAX_EXECUTIONS = 10;
/**
 * This leaves 2 MB of a reply for the states that are shown without data. That is enough, because a new execution
 * takes over before one has a thousand states.
 */
const MAX_DATA_BYTES = 4 * MIB;

const STATUS_AFTER: Partial<Record<string, string>> = {
  ExecutionSucceeded: "SUCCEEDED",
  ExecutionFailed: "FAILED",
  ExecutionAborted: "ABORTED",
  ExecutionTimedOut: "TIMED_OUT",
};

export const history: Operation<"history"> = async (services, request) => {
  const { job, spec, scope } = await findScope(services, request);
  const { group, indexes } = scope;
  const [index = 0] = indexes ?? [];
  if (group !== undefined && (indexes?.size ?? groupAt(spec, group).tasks) > 1) {
    const example = `${groupAt(spec, group).name}:${index}`;
    throw new InputError(`each task has its own execution: name one, as in ${example}`);
  }
  const arns =
    group === undefined
      ? jobExecutions(services, job)
      : await taskExecutions(services, job, spec, group, index);
  const reports = await Promise.all(
    arns
      .slice(-MAX_EXECUTIONS)
      .map(async (arn) => executionReport(arn, await services.stateMachines.history(arn))),
  );
  return { executions: withNewestData(reports.filter(({ states }) => states.length > 0)) };
};

/** Cuts a reply down to size. Every state stays in it, but only the newest states keep their input and output. */
export function withNewestData(executions: ExecutionReport[]): ExecutionReport[] {
  const newestFirst = executions.flatMap(({ states }) => states).reverse();
  const whole = new Set(newestFirst.slice(0, countWithin(newestFirst, MAX_DATA_BYTES).count));
  return executions.map((execution) => ({
    ...execution,
    states: execution.states.map((state) => {
      const { input, output, cause, ...rest } = state;
      return whole.has(state) ? state : { ...rest, truncated: true };
    }),
  }));
}

function jobExecutions({ stateMachines }: Services, job: Job): string[] {
  const earlier = Array.from({ length: job.round }, (_, round) => jobExecutionName({ job: job.id, round }));
  return [...earlier.map((name) => stateMachines.executionArn("job", name)), job.executionArn];
}

async function taskExecutions(
  services: Services,
  job: Job,
  spec: JobSpec,
  group: number,
  index: number,
): Promise<string[]> {
  const ref = { job: job.id, group, index };
  const task = await services.store.tasks.get(ref);
  const executions: Execution[] = [
    ...(task?.attempts.map(({ id }) => parseAttemptId(id)) ?? []),
    firstExecution(job.id, job.progress, ref),
    ...(task ? [task.owner] : []),
  ];
  const names = executions.map((execution) => executionName(execution, groupAt(spec, group).name));
  return [...new Set(names)].map((name) => services.stateMachines.executionArn("task", name));
}

function executionReport(executionArn: string, events: HistoryEvent[]): ExecutionReport {
  const states: ExecutionReport["states"] = [];
  for (const event of events) {
    const at = (event.timestamp ?? new Date(0)).toISOString();
    const { stateEnteredEventDetails: entered, stateExitedEventDetails: exited } = event;
    const failure =
      event.taskFailedEventDetails ?? event.executionFailedEventDetails ?? event.executionAbortedEventDetails;
    if (entered) states.push({ name: entered.name ?? "", enteredAt: at, input: parse(entered.input) });
    const state = states.at(-1);
    if (state && exited) Object.assign(state, { exitedAt: at, output: parse(exited.output) });
    if (state && failure) Object.assign(state, { error: failure.error, cause: failure.cause });
    // The state in which an execution fails or is stopped has no exit of its own.
    if (state && STATUS_AFTER[event.type ?? ""]) state.exitedAt ??= at;
  }
  const name = executionArn.slice(executionArn.lastIndexOf(":") + 1);
  return { executionArn, name, status: STATUS_AFTER[events.at(-1)?.type ?? ""] ?? "RUNNING", states };
}

function parse(json: string | undefined): unknown {
  return json === undefined ? undefined : JSON.parse(json);
}
