import { INVOKE, type Machine, type State, type TaskState } from "./definition.js";
import {
  type Execution,
  type Failure,
  type HistoryEvent,
  MAX_DATA_BYTES,
  MAX_EVENTS,
  type Position,
  type Status,
  type StepResult,
} from "./execution.js";
import { FatalError, fillTemplate, placeResult, readPath } from "./paths.js";
import { matchesError, retryDelayMs } from "./retry.js";
import { makeNonce, makeToken } from "./tokens.js";

/** Moves one execution, at one instant, as far as it can go without waiting. */
export class Interpreter {
  readonly events: HistoryEvent[] = [];
  /** This counts the billed transitions: the start, each state that is entered, each retry, and the end. */
  transitions = 0;

  constructor(
    private readonly machine: Machine,
    readonly execution: Execution,
    private readonly now: number,
    private readonly random: () => number,
  ) {}

  begin(): void {
    const { input } = this.execution;
    this.transitions++;
    this.record("ExecutionStarted", { input, roleArn: this.machine.roleArn });
    this.moveTo(this.machine.definition.StartAt, input);
  }

  abort(failure: Failure): void {
    this.close("ABORTED", "ExecutionAborted", failure);
  }

  /** Takes every step that is due. `returned` is the result of the invocation in flight, if that has just ended. */
  advance(returned?: StepResult): void {
    try {
      if (returned && this.execution.position) this.receive(this.execution.position, returned);
      while (this.execution.position && this.step(this.execution.position));
    } catch (error) {
      if (!(error instanceof FatalError)) throw error;
      this.fail({ error: error.name, cause: error.message });
    }
  }

  private step(position: Position): boolean {
    const { phase } = position;
    if (phase.kind === "arriving") this.enter(position);
    else if (phase.kind === "sleeping" && phase.until <= this.now) this.wake(position);
    else if (phase.kind === "waiting" && phase.answer) this.finishTask(position, phase.answer);
    else return false;
    return true;
  }

  private enter(position: Position): void {
    const state = this.stateAt(position);
    const data: unknown = JSON.parse(position.input);
    this.transitions++;
    this.record(`${state.Type}StateEntered`, { name: position.state, input: position.input });
    if (state.Type === "Task") {
      this.schedule(position, state);
    } else if (state.Type === "Choice") {
      const choice = state.Choices.find((rule) => readPath(rule.Variable, data) === rule.StringEquals);
      this.exit(position, data, choice?.Next ?? state.Default);
    } else if (state.Type === "Wait") {
      const seconds = readPath(state.SecondsPath, data);
      if (typeof seconds !== "number" || !Number.isInteger(seconds) || seconds < 0) {
        throw new FatalError("States.Runtime", `${state.SecondsPath} is not a whole number of seconds.`);
      }
      position.phase = { kind: "sleeping", until: this.now + seconds * 1000 };
    } else if (state.Type === "Succeed") {
      this.exit(position, readPath(state.OutputPath, data), undefined);
    } else {
      const cause = state.CausePath && readPath(state.CausePath, data);
      if (cause !== undefined && typeof cause !== "string") {
        throw new FatalError("States.Runtime", `${state.CausePath} is not a string.`);
      }
      this.fail({ error: state.Error, cause });
    }
  }

  private wake(position: Position): void {
    const state = this.stateAt(position);
    if (state.Type === "Wait") {
      this.exit(position, JSON.parse(position.input), state.Next);
    } else {
      this.transitions++;
      this.schedule(position, this.taskAt(position));
    }
  }

  private schedule(position: Position, state: TaskState): void {
    const { arn, name, startedAt } = this.execution;
    const nonce = state.Resource === INVOKE ? undefined : makeNonce(this.random);
    const context = {
      Execution: { Id: arn, Name: name, StartTime: new Date(startedAt).toISOString() },
      StateMachine: { Id: this.machine.arn, Name: this.machine.name },
      State: {
        Name: position.state,
        EnteredTime: new Date(position.enteredAt).toISOString(),
        RetryCount: position.retries.reduce((sum, count) => sum + count, 0),
      },
      ...(nonce && { Task: { Token: makeToken(arn, nonce) } }),
    };
    const parameters = fillTemplate(state.Parameters, JSON.parse(position.input), context) as {
      Payload?: unknown;
    };
    const resource = resourceOf(state);
    const region = arn.split(":")[3];
    this.record("TaskScheduled", {
      ...resource,
      region,
      parameters: withinDataLimit(JSON.stringify(parameters), position),
    });
    this.record("TaskStarted", resource);
    const payload = JSON.stringify(parameters.Payload) ?? "{}";
    position.phase = { kind: "invoking", functionName: state.Parameters.FunctionName, payload, nonce };
  }

  private receive(position: Position, returned: StepResult): void {
    if (position.phase.kind !== "invoking") return;
    const { nonce, answer } = position.phase;
    if (!("output" in returned)) {
      // An answer that came first was acknowledged, so it stands even though the function then failed.
      this.finishTask(position, answer ?? returned);
      return;
    }
    const output = `{"ExecutedVersion":"$LATEST","Payload":${returned.output},"StatusCode":200}`;
    if (nonce === undefined) {
      this.finishTask(position, { output });
    } else {
      this.record("TaskSubmitted", {
        ...resourceOf(this.taskAt(position)),
        output: withinDataLimit(output, position),
      });
      position.phase = { kind: "waiting", nonce, answer };
    }
  }

  private finishTask(position: Position, result: StepResult): void {
    const state = this.taskAt(position);
    const data: unknown = JSON.parse(position.input);
    if ("output" in result) {
      this.record("TaskSucceeded", {
        ...resourceOf(state),
        output: withinDataLimit(result.output, position),
      });
      const merged = placeResult(state.ResultPath, data, JSON.parse(result.output));
      this.exit(position, readPath(state.OutputPath, merged), state.Next);
      return;
    }
    this.record("TaskFailed", { ...resourceOf(state), ...result });
    if (this.retry(position, state, result)) return;
    const catcher = state.Catch.find((candidate) => matchesError(candidate, result.error));
    const caught = { Error: result.error ?? null, Cause: result.cause ?? null };
    if (catcher) this.exit(position, placeResult(catcher.ResultPath, data, caught), catcher.Next);
    else this.fail(result);
  }

  /** Only the first retrier that matches is used, even if it has no attempts left. */
  private retry(position: Position, state: TaskState, { error }: Failure): boolean {
    const index = state.Retry.findIndex((candidate) => matchesError(candidate, error));
    const retrier = state.Retry[index];
    const made = position.retries[index] ?? 0;
    if (!retrier || made >= retrier.MaxAttempts) return false;
    position.retries = state.Retry.map((_, each) =>
      each === index ? made + 1 : (position.retries[each] ?? 0),
    );
    position.phase = { kind: "sleeping", until: this.now + retryDelayMs(retrier, made, this.random) };
    return true;
  }

  private exit(position: Position, data: unknown, next: string | undefined): void {
    const output = withinDataLimit(JSON.stringify(data), position);
    this.record(`${this.stateAt(position).Type}StateExited`, { name: position.state, output });
    if (next === undefined) this.close("SUCCEEDED", "ExecutionSucceeded", { output });
    else this.moveTo(next, output);
  }

  private moveTo(state: string, input: string): void {
    this.execution.position = { state, input, enteredAt: this.now, retries: [], phase: { kind: "arriving" } };
  }

  private fail(failure: Failure): void {
    this.close("FAILED", "ExecutionFailed", failure);
  }

  private close(status: Status, type: string, result: StepResult): void {
    this.transitions++;
    Object.assign(this.execution, result, { status, stoppedAt: this.now, position: undefined });
    this.record(type, { ...result });
  }

  private record(type: string, details: HistoryEvent["details"]): void {
    // The last place in a history is kept for the event that closes it.
    if (this.execution.status === "RUNNING" && this.execution.eventCount >= MAX_EVENTS - 1) {
      const cause = `The execution reached the maximum number of history events (${MAX_EVENTS}).`;
      throw new FatalError("States.Runtime", cause);
    }
    this.events.push({ id: ++this.execution.eventCount, time: this.now, type, details });
  }

  // A stored execution can outlive the definition that it started under.
  private stateAt(position: Position): State {
    const state = this.machine.definition.States.get(position.state);
    if (!state) throw new FatalError("States.Runtime", `The state '${position.state}' no longer exists.`);
    return state;
  }

  private taskAt(position: Position): TaskState {
    const state = this.stateAt(position);
    if (state.Type === "Task") return state;
    throw new FatalError("States.Runtime", `The state '${position.state}' is no longer a Task.`);
  }
}

function resourceOf(state: TaskState): { resourceType: string; resource: string } {
  return {
    resourceType: "lambda",
    resource: state.Resource === INVOKE ? "invoke" : "invoke.waitForTaskToken",
  };
}

function withinDataLimit(data: string, position: Position): string {
  if (Buffer.byteLength(data) <= MAX_DATA_BYTES) return data;
  const cause = `The state '${position.state}' has data larger than the limit of ${MAX_DATA_BYTES} bytes.`;
  throw new FatalError("States.DataLimitExceeded", cause);
}
