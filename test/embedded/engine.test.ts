import { describe, expect, it } from "vitest";
import { parseDefinition } from "../../lib/embedded/states/definition.js";
import { Engine } from "../../lib/embedded/states/engine.js";
import type { HistoryEvent, StepResult } from "../../lib/embedded/states/execution.js";
import { executionArn, MACHINE, machineOf, task, tokenTask } from "./support.js";

/** Runs the engine in memory, on a clock that moves only when it is told to. */
function world(states: object, stored = new Map<string, string>()) {
  const source = JSON.stringify(machineOf(states));
  const events: HistoryEvent[] = [];
  const timers: { at: number; callback: () => void }[] = [];
  const calls: {
    payload: Record<string, unknown> & { token: string };
    end(outcome: StepResult): Promise<void>;
  }[] = [];
  let now = 0;
  const engine = new Engine({
    machines: [
      {
        arn: MACHINE,
        name: "Machine",
        roleArn: "role",
        source,
        definition: parseDefinition("Machine", source),
      },
    ],
    store: {
      get: (arn) => JSON.parse(stored.get(arn) ?? "null") ?? undefined,
      save(execution, newEvents) {
        stored.set(execution.arn, JSON.stringify(execution));
        events.push(...newEvents);
      },
    },
    clock: { now: () => now, after: (ms, callback) => void timers.push({ at: now + ms, callback }) },
    random: () => 0.5 + calls.length / 1e9,
    invoke: (_, payload) =>
      new Promise((resolve) =>
        calls.push({ payload: JSON.parse(payload), end: async (outcome) => resolve(outcome) }),
      ),
    onError: (error) => expect.unreachable(String(error)),
  });
  engine.resume(stored.keys());
  return {
    engine,
    stored,
    events,
    calls,
    start: (input: unknown = {}) => engine.start(MACHINE, "a", JSON.stringify(input)),
    execution: () => engine.describe(executionArn("a")),
    /** Fires the next timer, and returns how long it had to wait. */
    tick() {
      const { at, callback } = timers.shift()!;
      const waited = at - now;
      now = at;
      callback();
      return waited;
    },
  };
}

const named = (name: string) => expect.objectContaining({ name });
const returned = { output: "null" };

describe("definitions", () => {
  it.each([
    ["a Map state", { A: { Type: "Map" } }, /Type/],
    ["a timeout", { A: task("f", { End: true, TimeoutSeconds: 5 }) }, /TimeoutSeconds/],
    [
      "another integration",
      { A: task("f", { End: true, Resource: "arn:aws:states:::ecs:runTask" }) },
      /Resource/,
    ],
    [
      "an intrinsic function",
      { A: task("f", { End: true, Parameters: { FunctionName: "f", Payload: { "a.$": "States.UUID()" } } }) },
      /intrinsic/,
    ],
    ["a path with an index", { A: { Type: "Succeed", OutputPath: "$.a[0]" } }, /plain paths/],
    ["a missing state", { A: task("f", { Next: "constructor" }) }, /no state named constructor/],
  ])("refuses %s at load", (_, states, reason) => {
    expect(() => world(states)).toThrow(reason);
  });
});

describe("starting", () => {
  it("repeats the first answer while running, and refuses another input or a closed name", async () => {
    const { start, calls } = world({ A: task("f") });
    start(1);
    expect(start(1).arn).toBe(executionArn("a"));
    expect(calls).toHaveLength(1);
    expect(() => start(2)).toThrow(named("ExecutionAlreadyExists"));
    await calls[0]!.end(returned);
    expect(() => start(1)).toThrow(named("ExecutionAlreadyExists"));
  });

  it.each([
    ["a b", "{}", "InvalidName"],
    ["a:b", "{}", "InvalidName"],
    ["a".repeat(81), "{}", "InvalidName"],
    ["a", "{", "InvalidExecutionInput"],
    ["a", "[".repeat(100_000) + "]".repeat(100_000), "InvalidExecutionInput"],
    ["a", JSON.stringify("é".repeat(131_072)), "ValidationException"],
  ])("refuses bad name or input %#", (name, input, error) => {
    const { engine, stored } = world({ A: task("f") });
    expect(() => engine.start(MACHINE, name, input)).toThrow(named(error));
    expect(stored.size).toBe(0);
  });
});

describe("task tokens", () => {
  const Retry = [{ ErrorEquals: ["States.ALL"] }];

  it("gives each try a new 1,024-character token, and closes the old one", async () => {
    const { engine, start, calls, tick, execution } = world({
      A: tokenTask("f", { Retry, ResultPath: "$.r", End: true }),
    });
    start({ kept: 1 });
    await calls[0]!.end({ error: "Boom" });
    tick();
    const [first, second] = calls.map(({ payload }) => payload);
    expect([first!.tries, second!.tries, second!.token.length]).toEqual([0, 1, 1024]);
    expect(() => engine.answer(first!.token, { output: "1" })).toThrow(named("TaskTimedOut"));
    expect(() => engine.answer("nonsense", { output: "1" })).toThrow(named("InvalidToken"));
    expect(() => engine.answer(second!.token, { output: "{" })).toThrow(named("InvalidOutput"));
    await calls[1]!.end(returned);
    engine.answer(second!.token, { output: "2" });
    expect(execution().output).toBe('{"kept":1,"r":2}');
    expect(() => engine.heartbeat(second!.token)).toThrow(named("TaskTimedOut"));
  });

  it.each([returned, { error: "Boom" }])(
    "keeps an answer that comes before the function ends with %o",
    async (end) => {
      const { engine, start, calls, execution } = world({ A: tokenTask("f", { Retry, End: true }) });
      start();
      engine.answer(calls[0]!.payload.token, { output: "1" });
      expect(() => engine.answer(calls[0]!.payload.token, { output: "2" })).toThrow(named("TaskTimedOut"));
      await calls[0]!.end(end);
      expect(execution()).toMatchObject({ status: "SUCCEEDED", output: "1" });
    },
  );

  it("repeats an invocation in flight, with its token, when another engine resumes", () => {
    const states = { A: tokenTask("f") };
    const before = world(states);
    before.start();
    expect(world(states, before.stored).calls.map(({ payload }) => payload)).toEqual([
      before.calls[0]!.payload,
    ]);
  });

  it("closes the token of a stopped execution, and ignores its function's return", async () => {
    const { engine, start, calls, events } = world({ A: tokenTask("f") });
    engine.stop(start().arn, { cause: "enough" });
    await calls[0]!.end(returned);
    expect(() => engine.heartbeat(calls[0]!.payload.token)).toThrow(named("TaskTimedOut"));
    expect(events.at(-1)).toMatchObject({ type: "ExecutionAborted", details: { cause: "enough" } });
  });
});

describe("errors", () => {
  it.each([
    ["NONE", [2000, 6000, 10_000]],
    ["FULL", [1000, 3000, 5000]],
  ])("backs off to the longest delay with jitter %s, then fails", async (JitterStrategy, delays) => {
    const Retry = [
      { ErrorEquals: ["Boom"], IntervalSeconds: 2, BackoffRate: 3, MaxDelaySeconds: 10, JitterStrategy },
    ];
    const { engine, start, calls, tick, execution } = world({ A: task("f", { Retry, End: true }) });
    start();
    for (const delay of delays) {
      await calls.at(-1)!.end({ error: "Boom" });
      expect(tick()).toBe(delay);
    }
    await calls.at(-1)!.end({ error: "Boom", cause: "why" });
    expect(execution()).toMatchObject({ status: "FAILED", error: "Boom", cause: "why" });
    expect(engine.transitions).toBe(6);
  });

  it("lets a spent retrier pass an error to Catch, ahead of a later retrier", async () => {
    const Retry = [{ ErrorEquals: ["Gone"], MaxAttempts: 0 }, { ErrorEquals: ["States.ALL"] }];
    const Catch = [{ ErrorEquals: ["Gone"], ResultPath: "$.caught", Next: "B" }];
    const B = { Type: "Fail", Error: "Ended", CausePath: "$.caught.Cause" };
    const { start, calls, execution } = world({ A: task("f", { Retry, Catch, End: true }), B });
    start();
    await calls[0]!.end({ error: "Gone", cause: "withdrawn" });
    expect(execution()).toMatchObject({ error: "Ended", cause: "withdrawn" });
  });

  it("does not let States.ALL retry an output past 256 KB", async () => {
    const { start, calls, execution } = world({
      A: task("f", { Retry: [{ ErrorEquals: ["States.ALL"] }], End: true }),
    });
    start();
    await calls[0]!.end({ output: JSON.stringify("x".repeat(262_144)) });
    expect(execution()).toMatchObject({ status: "FAILED", error: "States.DataLimitExceeded" });
  });

  it("fails on a path that the data lacks, even one that every object inherits", () => {
    const { start, execution } = world({ A: { Type: "Succeed", OutputPath: "$.constructor" } });
    start();
    expect(execution().error).toBe("States.Runtime");
  });

  it("ends a loop at 25,000 events", () => {
    const { start, execution, events } = world({ A: { Type: "Choice", Choices: [], Default: "A" } });
    start();
    expect(execution()).toMatchObject({ status: "FAILED", cause: expect.stringContaining("25000") });
    expect(events).toHaveLength(25_000);
  });

  it("fails an execution whose state a new definition has dropped", async () => {
    const before = world({ Old: task("f") });
    before.start();
    const after = world({ New: task("f") }, before.stored);
    await after.calls[0]!.end(returned);
    expect(after.execution().cause).toMatch(/'Old' no longer exists/);
  });
});

it("chooses, waits and records each step", async () => {
  const { start, calls, tick, events } = world({
    Which: {
      Type: "Choice",
      Choices: [{ Variable: "$.go", StringEquals: "wait", Next: "Pause" }],
      Default: "Call",
    },
    Pause: { Type: "Wait", SecondsPath: "$.seconds", Next: "Call" },
    Call: task("f"),
  });
  start({ go: "wait", seconds: 7 });
  expect(tick()).toBe(7000);
  await calls[0]!.end(returned);
  expect(events.map(({ type }) => type).join(" ")).toBe(
    "ExecutionStarted ChoiceStateEntered ChoiceStateExited WaitStateEntered WaitStateExited " +
      "TaskStateEntered TaskScheduled TaskStarted TaskSucceeded TaskStateExited ExecutionSucceeded",
  );
});
