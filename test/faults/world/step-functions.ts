import type { SFNClient } from "@aws-sdk/client-sfn";
import { ServiceError } from "../../../lib/embedded/errors.js";
import { Engine } from "../../../lib/embedded/states/engine.js";
import type { Execution, Status } from "../../../lib/embedded/states/execution.js";
import { readToken } from "../../../lib/embedded/states/tokens.js";
import { EXECUTION_KEPT_MS } from "./expiry.js";
import type { Instance } from "./instance.js";
import { handlerAt, stack } from "./stack.js";
import type { World } from "./world.js";

type Input = Record<
  "stateMachineArn" | "executionArn" | "name" | "input" | "taskToken" | "output",
  string
> & {
  error?: string;
  cause?: string;
  nextToken?: string;
  maxResults?: number;
};

const nameIn = (arn: string): string => arn.slice(arn.lastIndexOf(":") + 1);

/** The embedded runtime's engine runs in memory here, behind the calls that the scheduler makes. */
export class StepFunctions {
  readonly executions = new Map<string, Execution>();
  /** Only the checks read these. A job that ends long after its execution was aborted outlives that execution. */
  readonly expired = new Map<string, Execution>();
  readonly engine: Engine;

  constructor(private readonly world: World) {
    let lastSaved = "";
    this.engine = new Engine({
      machines: stack.machines,
      clock: world.clock,
      random: world.random.next,
      store: {
        get: (arn) => this.executions.get(arn),
        save: (execution) => {
          this.executions.set(execution.arn, execution);
          lastSaved = execution.name;
          world.watcher?.moved(execution);
          if (execution.status !== "RUNNING") this.closed(execution);
        },
      },
      // The engine saves an execution just before it invokes a function for it.
      invoke: (arn, payload) => world.functions.invoke(handlerAt(arn), payload, lastSaved),
      onError: (error) => world.fail(error),
    });
    this.engine.resume([]);
  }

  running(machineArn?: string): Execution[] {
    return [...this.executions.values()].filter(
      (execution) =>
        execution.status === "RUNNING" && (machineArn ?? execution.machineArn) === execution.machineArn,
    );
  }

  abort({ arn }: Execution): void {
    this.engine.stop(arn, {});
  }

  clientFor(instance: Instance): Pick<SFNClient, "send"> {
    const send = (command: { input: Input }) => {
      const operation = command.constructor.name.replace("Command", "");
      const { name, taskToken, executionArn, stateMachineArn } = command.input;
      const subject =
        name ?? nameIn(taskToken ? readToken(taskToken).executionArn : (executionArn ?? stateMachineArn));
      const kind = /^(List|Describe)/.test(operation) ? "read" : "write";
      return instance.call(
        `${operation} ${subject}`,
        kind,
        async () => this.perform(operation, command.input) ?? {},
      );
    };
    return { send } as Pick<SFNClient, "send">;
  }

  private closed({ arn, name, status }: Execution): void {
    const { world } = this;
    world.note(`${name} is ${status}`);
    if (!world.expiry) return;
    world.clock.after(EXECUTION_KEPT_MS, () => {
      this.expired.set(arn, this.executions.get(arn)!);
      this.executions.delete(arn);
      world.met("expired execution", name);
    });
  }

  private perform(operation: string, request: Input): unknown {
    const { stateMachineArn, executionArn, name, input, taskToken, output, error, cause } = request;
    switch (operation) {
      case "StartExecution":
        return this.engine.start(stateMachineArn, name, input);
      case "SendTaskSuccess":
        return this.engine.answer(taskToken, { output });
      case "SendTaskFailure":
        return this.engine.answer(taskToken, { error, cause });
      case "ListExecutions": {
        const { nextToken = "", maxResults = 100 } = request;
        const at = this.viewTime(`list ${nameIn(stateMachineArn)}`);
        const running = [...this.executions.values()].filter(
          (execution) => execution.machineArn === stateMachineArn && statusAt(execution, at) === "RUNNING",
        );
        // A page goes on after the last name of the one before, so it skips none that ran all the while.
        const page = running
          .filter(({ name }) => name > nextToken)
          .sort((a, b) => (a.name < b.name ? -1 : 1))
          .slice(0, maxResults);
        return {
          executions: page.map(({ name, arn }) => ({ name, executionArn: arn })),
          nextToken: page.length === maxResults ? page.at(-1)?.name : undefined,
        };
      }
      case "DescribeExecution": {
        const status = statusAt(
          this.engine.describe(executionArn),
          this.viewTime(`describe ${nameIn(executionArn)}`),
        );
        if (!status) throw new ServiceError("ExecutionDoesNotExist", executionArn);
        return { status };
      }
      default:
        throw new Error(`${operation} is not simulated`);
    }
  }

  /** Lists and descriptions are eventually consistent, so they may show an earlier moment. */
  private viewTime(what: string): number {
    return this.world.clock.now() - (this.world.faults.inject(what, ["stale view"])?.ms ?? 0);
  }
}

function statusAt({ startedAt, stoppedAt = Infinity, status }: Execution, at: number): Status | undefined {
  if (at < startedAt) return undefined;
  return at < stoppedAt ? "RUNNING" : status;
}
