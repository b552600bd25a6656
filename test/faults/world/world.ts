import type { SFNClient } from "@aws-sdk/client-sfn";
import type { Assignment } from "../../../lib/model/agent-protocol.js";
import { ROUTES, type RouteName } from "../../../lib/model/routes.js";
import type { Services } from "../../../lib/scheduler/core/services.js";
import { StateMachines } from "../../../lib/scheduler/core/state-machines.js";
import { openStore } from "../../../lib/store/store.js";
import type { Table } from "../../../lib/store/table.js";
import { Clock, EPOCH } from "./clock.js";
import { FaultInjector, isInjected } from "./fault-injector.js";
import { Functions } from "./functions.js";
import { MemoryTable } from "./memory-table.js";
import type { Meter } from "./meter.js";
import { Node } from "./node.js";
import type { Process, ProcessBehaviour } from "./process.js";
import { Random } from "./random.js";
import { handlers, MACHINE_ARNS } from "./stack.js";
import { StepFunctions } from "./step-functions.js";

interface Reply {
  status: number;
  body: unknown;
}

/** Hears of what happens on the nodes. */
export interface Watcher {
  started(process: Process): void;
  synced(node: Node, sentAt: number): void;
}

const RETENTION_DAYS = 90;
const GATEWAY_TIMEOUT_MS = 29_000;

/** A whole deployment in memory: the real machines, handlers and store, with all around them simulated. */
export class World {
  readonly clock = new Clock();
  readonly table = new MemoryTable();
  readonly nodes: Node[] = [];
  readonly random: Random;
  readonly faults: FaultInjector;
  readonly functions = new Functions(this);
  readonly stepFunctions: StepFunctions;
  /** Reads the table at no cost in time, and meets no fault. */
  readonly store = openStore(this.table, RETENTION_DAYS, this.clock.now);
  /** How often each fault and feature was met. */
  readonly tally = new Map<string, number>();
  /** How each job execution was said to end, by its ARN. */
  readonly published = new Map<string, string>();
  /** A batch counts once for each of its keys. */
  storeOperations = 0;
  /** So many processes have been started. */
  starts = 0;
  /** Invocations, and other work that is under way. */
  pending = 0;
  watcher?: Watcher;
  meter?: Meter;
  behaviourOf: (assignment: Assignment) => ProcessBehaviour = () => ({ ms: 1000 });
  private failure?: { error: unknown };
  private readonly observer: Services;

  constructor(
    seed: number,
    readonly trace?: (line: string) => void,
  ) {
    this.random = new Random(seed);
    this.faults = new FaultInjector(this.clock, this.random, (fault, what) => this.met(fault, what));
    this.stepFunctions = new StepFunctions(this);
    const refuse = () => Promise.reject(new Error("Looking must change nothing"));
    this.observer = this.servicesOver(this.table, { send: refuse }, refuse);
  }

  /** `call` carries a write to one of the other services. */
  servicesOver(
    table: Table,
    client: Pick<SFNClient, "send">,
    call: (what: string, act: () => unknown) => Promise<void>,
  ): Services {
    return {
      store: openStore(table, RETENTION_DAYS, this.clock.now),
      stateMachines: new StateMachines(client, MACHINE_ARNS),
      platforms: (type) => Promise.reject(new Error(`work on agents asked for ${type}`)),
      invokeDispatcher: () => call("invoke dispatcher", () => this.functions.send("dispatcher")),
      publishJobEnded: ({ executionArn, state }) =>
        call("announce", () => this.published.set(executionArn, state)),
      defaultBackend: "agents",
      trustedRoles: [],
      telemetry: { warn: (_, { error }) => error && this.expectInjected(error), measure() {} },
      now: this.clock.now,
      sleep: (ms) => this.clock.sleep(ms),
      random: this.random.next,
    };
  }

  addNode(cluster: string, cpus: number, memoryMiB: number): Node {
    const node = new Node(this, `n${this.nodes.length + 1}`, cluster, {
      cpus,
      memoryMiB,
      gpus: 0,
      diskMiB: 0,
    });
    this.nodes.push(node);
    node.start();
    return node;
  }

  sweepEvery(ms: number): void {
    this.clock.after(ms, () => {
      void this.functions.send("sweeper");
      this.sweepEvery(ms);
    });
  }

  /** One try at an API call. It returns undefined if it failed or its answer was lost. */
  request(caller: string, route: RouteName, fields: object): Promise<Reply | undefined> {
    const event = JSON.stringify(eventFor(caller, route, fields));
    return new Promise((resolve) => {
      this.clock.after(GATEWAY_TIMEOUT_MS, () => resolve(undefined));
      void this.functions
        .invoke("api", event, `${route} by ${caller}`)
        .then((outcome) => resolve("output" in outcome ? replyOf(JSON.parse(outcome.output)) : undefined));
    });
  }

  /** Tries until it is answered, as the client does. */
  async requestUntilAnswered(caller: string, route: RouteName, fields: object): Promise<Reply> {
    for (;;) {
      const reply = await this.request(caller, route, fields);
      if (reply) return reply;
      await this.clock.sleep(this.random.scale(200, 10_000));
    }
  }

  /** What the API would answer at this very instant. */
  async look<Name extends RouteName>(route: Name, fields: object) {
    const { body } = replyOf(await handlers.api.runWith(this.observer, eventFor("observer", route, fields)));
    return ROUTES[route].response.parse(body) as ReturnType<(typeof ROUTES)[Name]["response"]["parse"]>;
  }

  track<Result>(work: Promise<Result>): Promise<Result> {
    this.pending++;
    return work.finally(() => this.pending--);
  }

  /** Lets time pass until `scenario` ends, or something goes wrong. */
  async run<Result>(scenario: () => Promise<Result>): Promise<Result> {
    let ending: { result: Result } | undefined;
    scenario().then(
      (result) => {
        ending = { result };
      },
      (error) => this.fail(error),
    );
    await this.clock.runUntil(() => {
      this.meter?.pause();
      return ending !== undefined || this.failure !== undefined;
    });
    if (this.failure) throw this.failure.error;
    return ending!.result;
  }

  fail(error: unknown): void {
    this.failure ??= { error };
  }

  expectInjected(error: unknown): void {
    if (!isInjected(error)) this.fail(error);
  }

  met(what: string, where = ""): void {
    this.tally.set(what, (this.tally.get(what) ?? 0) + 1);
    this.note(`* ${what}: ${where}`);
  }

  note(line: string): void {
    this.trace?.(`${((this.clock.now() - EPOCH) / 1000).toFixed(3).padStart(9)} ${line}`);
  }
}

function eventFor(caller: string, name: RouteName, fields: object) {
  const { role, method, path } = ROUTES[name];
  const rest: Record<string, unknown> = { ...fields };
  const filled = path.replace(/\{(\w+)\}/g, (_, field) => {
    const value = String(rest[field]);
    delete rest[field];
    return value;
  });
  return {
    httpMethod: method,
    path: `/${role}${filled}`,
    ...(method === "GET" ? { queryStringParameters: rest } : { body: JSON.stringify(rest) }),
    requestContext: { identity: { userArn: `arn:aws:iam::000000000000:user/${caller}` } },
  };
}

function replyOf(response: unknown): Reply {
  const { statusCode, body } = response as { statusCode: number; body: string };
  return { status: statusCode, body: JSON.parse(body) };
}
