import { ServiceError } from "../errors.js";
import type { Machine } from "./definition.js";
import {
  type Execution,
  type ExecutionStore,
  executionArnOf,
  type Failure,
  MAX_DATA_BYTES,
  type StepResult,
} from "./execution.js";
import { Interpreter } from "./interpreter.js";
import { readToken } from "./tokens.js";

export interface Clock {
  now(): number;
  /** Calls back after about that long. A callback that comes early is harmless. */
  after(ms: number, callback: () => void): void;
}

/** The engine reaches the world only through its host, so that it can also run in memory on a virtual clock. */
export interface EngineHost {
  machines: Machine[];
  store: ExecutionStore;
  clock: Clock;
  random(): number;
  /** Runs a function with a JSON payload. If the function fails, the failure is returned and never thrown. */
  invoke(functionName: string, payload: string, machine: Machine): Promise<StepResult>;
  /** Receives a fault that no caller is waiting for, such as a store that cannot be read. */
  onError(error: unknown): void;
}

const NAME = /^[^\s\p{Cc}<>{}[\]?*"#%\\^|~`$&,;:/]{1,80}$/u;

/** Runs Standard Step Functions workflows. It accepts calls at once, but advances executions only after `resume`. */
export class Engine {
  transitions = 0;
  private active = false;

  constructor(private readonly host: EngineHost) {}

  /** Continues the stored executions that are running. An invocation that was in flight is made again. */
  resume(runningArns: Iterable<string>): void {
    this.active = true;
    for (const arn of runningArns) this.interpret(this.describe(arn));
  }

  /** Leaves every execution as it is stored, for a later engine to resume. */
  halt(): void {
    this.active = false;
  }

  machine(arn: string): Machine {
    const machine = this.host.machines.find((candidate) => candidate.arn === arn);
    if (machine) return machine;
    if (!arn.includes(":stateMachine:")) throw new ServiceError("InvalidArn", `Invalid Arn: '${arn}'`);
    throw new ServiceError("StateMachineDoesNotExist", `State Machine Does Not Exist: '${arn}'`);
  }

  describe(arn: string): Execution {
    const execution = this.host.store.get(arn);
    if (execution) return execution;
    if (!arn.includes(":execution:")) throw new ServiceError("InvalidArn", `Invalid Arn: '${arn}'`);
    throw new ServiceError("ExecutionDoesNotExist", `Execution Does Not Exist: '${arn}'`);
  }

  start(machineArn: string, name: string, input: string): Execution {
    this.machine(machineArn);
    if (!NAME.test(name)) throw new ServiceError("InvalidName", `Invalid Name: '${name}'`);
    checkData(input, "input", "InvalidExecutionInput");
    const arn = executionArnOf(machineArn, name);
    const existing = this.host.store.get(arn);
    if (existing?.status === "RUNNING" && existing.input === input) return existing;
    if (existing) throw new ServiceError("ExecutionAlreadyExists", `Execution Already Exists: '${arn}'`);

    const startedAt = this.host.clock.now();
    const execution: Execution = {
      arn,
      machineArn,
      name,
      input,
      status: "RUNNING",
      startedAt,
      eventCount: 0,
    };
    this.interpret(execution, (interpreter) => interpreter.begin());
    return execution;
  }

  stop(arn: string, failure: Failure): Execution {
    const execution = this.describe(arn);
    if (execution.status === "RUNNING")
      this.interpret(execution, (interpreter) => interpreter.abort(failure));
    return execution;
  }

  /** Implements SendTaskSuccess and SendTaskFailure. */
  answer(token: string, answer: StepResult): void {
    if ("output" in answer) checkData(answer.output, "output", "InvalidOutput");
    const { execution, phase } = this.openTask(token);
    phase.answer = answer;
    // An answer that arrives before its function has returned is kept until the function returns.
    if (execution.position?.phase.kind === "invoking") this.host.store.save(execution, []);
    else this.interpret(execution);
  }

  /** No state has a heartbeat deadline, so this only checks that the token is open. */
  heartbeat(token: string): void {
    this.openTask(token);
  }

  private openTask(token: string): { execution: Execution; phase: { answer?: StepResult } } {
    const task = readToken(token);
    const execution = this.host.store.get(task.executionArn);
    const phase = execution?.position?.phase;
    if (execution && phase && "nonce" in phase && phase.nonce === task.nonce && !phase.answer) {
      return { execution, phase };
    }
    throw new ServiceError("TaskTimedOut", "Task Timed Out: 'Provided task does not exist anymore'");
  }

  private interpret(execution: Execution, firstAction?: (interpreter: Interpreter) => void): void {
    const { clock, random, store } = this.host;
    const machine = this.machine(execution.machineArn);
    const interpreter = new Interpreter(machine, execution, clock.now(), random);
    firstAction?.(interpreter);
    if (this.active) interpreter.advance();
    store.save(execution, interpreter.events);
    this.transitions += interpreter.transitions;
    if (this.active) this.scheduleNextStep(machine, execution);
  }

  private scheduleNextStep(machine: Machine, { arn, eventCount, position }: Execution): void {
    const { clock, store } = this.host;
    const proceed = (returned?: StepResult): void => {
      try {
        const execution = this.active ? store.get(arn) : undefined;
        // If there is a new event, the execution was stopped in the meantime.
        if (execution?.eventCount === eventCount)
          this.interpret(execution, (interpreter) => interpreter.advance(returned));
      } catch (error) {
        this.host.onError(error);
      }
    };
    const phase = position?.phase;
    if (phase?.kind === "sleeping") {
      clock.after(phase.until - clock.now(), () => proceed());
    } else if (phase?.kind === "invoking") {
      this.host.invoke(phase.functionName, phase.payload, machine).then(proceed, this.host.onError);
    }
  }
}

function checkData(data: string, member: string, invalid: string): void {
  if (Buffer.byteLength(data) > MAX_DATA_BYTES) {
    throw new ServiceError(
      "ValidationException",
      `The ${member} is larger than the limit of ${MAX_DATA_BYTES} bytes.`,
    );
  }
  try {
    // Data can be nested too deeply to print. Printing it here refuses it while there is still a caller to tell.
    JSON.stringify(JSON.parse(data));
  } catch {
    throw new ServiceError(invalid, `The ${member} is not valid JSON, or is nested too deeply.`);
  }
}
