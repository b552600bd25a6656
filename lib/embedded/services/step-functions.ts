import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { PageRequest, StoredExecutions, Summary } from "../disk/executions.js";
import { ServiceError } from "../errors.js";
import { authorize, type Caller } from "../http/guard.js";
import { jsonOf, jsonResponse, operationOf, type Request, type Response } from "../http/messages.js";
import type { Machine } from "../states/definition.js";
import type { Engine } from "../states/engine.js";
import { executionArnOf, machineArnOf, STATUSES } from "../states/execution.js";
import { readToken } from "../states/tokens.js";
import { wireEvent } from "./history-events.js";

const arn = z.string().min(1).max(256);
const ofMachine = z.object({ stateMachineArn: arn });
const ofExecution = z.object({ executionArn: arn });
const ofTask = z.object({ taskToken: z.string().min(1).max(2048) });
const failure = { error: z.string().max(256).optional(), cause: z.string().max(32_768).optional() };
const paging = { maxResults: z.int().min(0).max(1000).optional(), nextToken: z.string().optional() };

type Operation = (input: unknown, permit: (resource: string) => void) => object | Promise<object>;

/** Serves the Step Functions API, in its own wire format. */
export function stepFunctions(
  engine: Engine,
  executions: StoredExecutions,
  machines: Machine[],
): (request: Request, caller: Caller) => Promise<Response> {
  const operations = new Map(
    Object.entries({
      ...executionCalls(engine, executions),
      ...taskCalls(engine),
      ...machineCalls(engine, machines),
    }),
  );
  return async (request, caller) => {
    const name = operationOf(request);
    const call = operations.get(name);
    if (!call)
      throw new ServiceError(
        "UnknownOperationException",
        `The embedded runtime does not serve states:${name}.`,
      );
    return jsonResponse(
      await call(jsonOf(request), (resource) => authorize(caller, `states:${name}`, resource)),
    );
  };
}

function executionCalls(engine: Engine, executions: StoredExecutions): Record<string, Operation> {
  return {
    StartExecution: operation(
      ofMachine.extend({ name: z.string().min(1).max(80).optional(), input: z.string().default("{}") }),
      ({ stateMachineArn, name = randomUUID(), input }) => {
        const execution = engine.start(stateMachineArn, name, input);
        return { executionArn: execution.arn, startDate: execution.startedAt / 1000 };
      },
    ),
    StopExecution: operation(ofExecution.extend(failure), ({ executionArn, error, cause }) => ({
      stopDate: seconds(engine.stop(executionArn, { error, cause }).stoppedAt),
    })),
    DescribeExecution: operation(ofExecution, ({ executionArn }) => {
      const execution = engine.describe(executionArn);
      const { machineArn, input, output, error, cause } = execution;
      const details = { inputDetails: { included: true }, outputDetails: output && { included: true } };
      return {
        ...wireSummary(machineArn, execution),
        input,
        output,
        error,
        cause,
        ...details,
        redriveCount: 0,
      };
    }),
    ListExecutions: operation(
      ofMachine.extend({ ...paging, statusFilter: z.enum(STATUSES).optional() }),
      async ({ stateMachineArn, statusFilter, ...page }) => {
        const machine = engine.machine(stateMachineArn);
        const { items, cursor } = await executions.list(machine.arn, statusFilter, pageRequest(page));
        return {
          executions: items.map((summary) => wireSummary(machine.arn, summary)),
          nextToken: tokenFor(cursor),
        };
      },
    ),
    GetExecutionHistory: operation(
      ofExecution.extend({
        ...paging,
        reverseOrder: z.boolean().default(false),
        includeExecutionData: z.boolean().default(true),
      }),
      async ({ executionArn, reverseOrder, includeExecutionData, ...page }) => {
        const { items, cursor } = await executions.history(
          engine.describe(executionArn).arn,
          reverseOrder,
          pageRequest(page),
        );
        return {
          events: items.map((event) => wireEvent(event, includeExecutionData)),
          nextToken: tokenFor(cursor),
        };
      },
    ),
  };
}

function taskCalls(engine: Engine): Record<string, Operation> {
  return {
    SendTaskSuccess: operation(ofTask.extend({ output: z.string() }), ({ taskToken, output }) => {
      engine.answer(taskToken, { output });
      return {};
    }),
    SendTaskFailure: operation(ofTask.extend(failure), ({ taskToken, error, cause }) => {
      engine.answer(taskToken, { error, cause });
      return {};
    }),
    SendTaskHeartbeat: operation(ofTask, ({ taskToken }) => {
      engine.heartbeat(taskToken);
      return {};
    }),
  };
}

function machineCalls(engine: Engine, machines: Machine[]): Record<string, Operation> {
  const creationDate = Date.now() / 1000;
  const summary = ({ arn, name }: Machine): object => ({
    stateMachineArn: arn,
    name,
    type: "STANDARD",
    creationDate,
  });
  return {
    ListStateMachines: operation(z.object(paging), (page) => {
      const { limit, after } = pageRequest(page);
      const start = Number.parseInt(after ?? "0", 10);
      const end = start + limit;
      const nextToken = tokenFor(end < machines.length ? String(end) : undefined);
      return { stateMachines: machines.slice(start, end).map(summary), nextToken };
    }),
    DescribeStateMachine: operation(ofMachine, ({ stateMachineArn }) => {
      const machine = engine.machine(stateMachineArn);
      return { ...summary(machine), status: "ACTIVE", definition: machine.source, roleArn: machine.roleArn };
    }),
  };
}

function operation<Input extends object>(
  schema: z.ZodType<Input>,
  run: (input: Input) => object | Promise<object>,
): Operation {
  return (input, permit) => {
    const { data, error } = schema.safeParse(input);
    if (error) throw new ServiceError("ValidationException", z.prettifyError(error));
    permit(resourceOf(data));
    return run(data);
  };
}

/** Returns the resource by which IAM judges a call. A task token stands for its state machine. */
function resourceOf(input: { stateMachineArn?: string; executionArn?: string; taskToken?: string }): string {
  if (input.taskToken === undefined) return input.stateMachineArn ?? input.executionArn ?? "*";
  return machineArnOf(readToken(input.taskToken).executionArn);
}

function wireSummary(stateMachineArn: string, { name, status, startedAt, stoppedAt }: Summary): object {
  const executionArn = executionArnOf(stateMachineArn, name);
  return {
    executionArn,
    stateMachineArn,
    name,
    status,
    startDate: seconds(startedAt),
    stopDate: seconds(stoppedAt),
  };
}

function seconds(time: number | undefined): number | undefined {
  return time === undefined ? undefined : time / 1000;
}

function tokenFor(cursor: string | undefined): string | undefined {
  return cursor && Buffer.from(cursor).toString("base64url");
}

function pageRequest({ maxResults, nextToken }: { maxResults?: number; nextToken?: string }): PageRequest {
  const after = nextToken && Buffer.from(nextToken, "base64url").toString();
  if (after !== undefined && !/^\d+( .+)?$/.test(after))
    throw new ServiceError("InvalidToken", "Invalid Token: 'Invalid token'");
  return { limit: maxResults || 100, after };
}
