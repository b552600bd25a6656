import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { batch, describeJob } from "./batch.js";
import { runAsContainer } from "./container.js";
import { describeTask, ecs } from "./ecs.js";
import { logs } from "./logs.js";
import { type Account, type Container, type Ending, type Json, Refusal } from "./service.js";

/** An interceptor returns this to close the connection with no response. */
export const HANG_UP = Symbol("hang up");

/** Fakes ECS, Batch and CloudWatch Logs on one loopback port. A container does only what the test makes it do. */
export class FakeAws implements Account {
  url = "";
  readonly containers = new Map<string, Container>();
  readonly definitions = new Map<string, Json>();
  readonly streams = new Map<string, string[]>();
  readonly calls: { operation: string; request: Json; refused?: string }[] = [];
  onLaunch: (container: Container) => unknown = () => {};
  onRefusal = () => {};
  private readonly interceptors = new Map<string, ((serve: () => Json) => Json)[]>();
  private readonly operations: Record<string, (request: Json) => Json>;

  constructor(readonly now: () => number) {
    this.operations = { ...ecs(this), ...batch(this), ...logs(this.streams) };
  }

  static async start(now = Date.now) {
    const aws = new FakeAws(now);
    const server = createServer(async (request, response) => {
      const operation = String(request.headers["x-amz-target"] ?? request.url)
        .split(/[./]/)
        .at(-1)!;
      const answer = aws.answer(operation, JSON.parse(await text(request)));
      if (answer === HANG_UP) return void request.socket.destroy();
      if (!(answer instanceof Refusal)) return void response.end(JSON.stringify(answer));
      const { status, type, message, fields } = answer;
      response.writeHead(status, { "x-amzn-errortype": type }).end(JSON.stringify({ message, ...fields }));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    aws.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return aws;
  }

  get launched() {
    return [...this.containers.values()];
  }

  callsTo(operation: string) {
    return this.calls.filter((call) => call.operation === operation);
  }

  /** Stands in for the next calls of an operation. */
  intercept(operation: string, answer: (serve: () => Json) => Json, times = 1) {
    this.interceptors.set(operation, [
      ...(this.interceptors.get(operation) ?? []),
      ...Array(times).fill(answer),
    ]);
  }

  add(container: Container) {
    this.containers.set(container.id, container);
    this.onLaunch(container);
  }

  stop(id: string, reason: string) {
    const container = this.containers.get(id);
    if (!container || container.ending) return;
    container.stopReason ??= reason;
    container.onStop?.();
  }

  /** Returns the state-change event for the container's present state. */
  eventOf(container: Container) {
    const event =
      container.platform === "batch"
        ? { source: "aws.batch", "detail-type": "Batch Job State Change", detail: describeJob(container) }
        : {
            source: "aws.ecs",
            "detail-type": "ECS Task State Change",
            detail: describeTask(container, (ms) => new Date(ms).toISOString()),
          };
    return JSON.parse(JSON.stringify(event));
  }

  begin(container: Container) {
    container.startedAt ??= this.now();
    this.streams.set(container.logStream, this.streams.get(container.logStream) ?? []);
    return this.eventOf(container);
  }

  end(container: Container, ending: Ending, lines: string[] = []) {
    if (ending.exitCode !== undefined) this.begin(container);
    this.streams.get(container.logStream)?.push(...lines);
    Object.assign(container, { ending, stoppedAt: this.now() });
    return this.eventOf(container);
  }

  /** Ends the container as the wrapper would after a command that wrote `output`. */
  succeed(container: Container, output = "", ending: Ending = {}) {
    return this.end(container, { exitCode: 0, ...ending }, [closingLine(container, output)]);
  }

  /** Really runs the container's command line on this machine. */
  async execute(container: Container, more: Record<string, string> = {}) {
    this.begin(container);
    const running = runAsContainer(container.commandLine, { ...container.variables, ...more });
    container.onStop = running.terminate;
    onTestFinished(() => void running.terminate());
    const { exitCode, lines } = await running.ended;
    return this.end(container, { exitCode }, lines);
  }

  /** Returns the reply to a call, or its refusal. */
  answer(operation: string, request: Json) {
    const call: (typeof this.calls)[number] = { operation, request };
    this.calls.push(call);
    const serve = () => this.operations[operation]!(request);
    try {
      const answer = (this.interceptors.get(operation)?.shift() ?? serve)(serve);
      if (answer instanceof Refusal) throw answer;
      return answer;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      call.refused = error.type;
      this.onRefusal();
      return error;
    }
  }
}

export function closingLine({ variables }: Container, output = "", kind = "done") {
  return `drover-closing-line ${variables.DROVER_ID} ${kind} ${output}`;
}
