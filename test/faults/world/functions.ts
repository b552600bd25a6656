import { MAX_PAYLOAD_BYTES } from "../../../lib/embedded/lambda/protocol.js";
import type { StepResult } from "../../../lib/embedded/states/execution.js";
import type { HandlerName } from "../../../lib/model/environment.js";
import type { Services } from "../../../lib/scheduler/core/services.js";
import { INVOCATION_FAULTS } from "./fault-injector.js";
import { Instance } from "./instance.js";
import { RemoteTable } from "./remote-table.js";
import { functionOf, handlers } from "./stack.js";
import type { World } from "./world.js";

interface Warm {
  instance: Instance;
  services: Services;
}

const EVENT_RETRY_MS = 60_000;

/** This stands in for Lambda. Each instance has services and caches of its own, runs one invocation at a time, and can time out. */
export class Functions {
  private idle = new Map<HandlerName, Warm[]>();
  private instances = 0;

  constructor(private readonly world: World) {}

  /** Retires every instance, so that the next invocations start with empty caches. */
  recycle(): void {
    this.idle = new Map();
  }

  /** Returns an invocation's outcome as its caller sees it, which may be nothing like what happened. */
  async invoke(handler: HandlerName, payload: string, about = ""): Promise<StepResult> {
    const { faults } = this.world;
    const { fault, ms = 0 } = faults.inject(`invoke ${handler} ${about}`, INVOCATION_FAULTS) ?? {};
    const lost = { error: "Lambda.ServiceException", cause: fault };
    const runAfter = (wait: number) => this.world.track(this.run(handler, payload, about, wait));

    if (fault === "abandoned invocation" || fault === "duplicated invocation") void runAfter(ms);
    if (fault === "abandoned invocation" || fault === "dropped invocation") return lost;
    const outcome = await runAfter(fault === "delayed invocation" ? ms : 0);
    return fault === "lost result" ? lost : outcome;
  }

  /** Invokes a function asynchronously. Lambda tries again if the function fails. */
  async send(handler: HandlerName, payload = "{}", retries = functionOf(handler).retries): Promise<void> {
    const outcome = await this.invoke(handler, payload);
    if ("output" in outcome || outcome.error === "Lambda.ServiceException" || retries === 0) return;
    this.world.clock.after(EVENT_RETRY_MS, () => this.send(handler, payload, retries - 1));
  }

  private async run(handler: HandlerName, payload: string, about: string, wait: number): Promise<StepResult> {
    const { clock, random } = this.world;
    await clock.sleep(wait + random.between(2, 30));
    const idle = this.idle.get(handler) ?? [];
    this.idle.set(handler, idle);
    let warm = idle.pop();
    while (!warm?.instance.isAlive) warm = idle.pop() ?? this.coldStart(handler);
    const { instance, services } = warm;
    this.world.note(`${instance.name} begins ${about}`);

    let isOver = false;
    clock.after(functionOf(handler).timeoutSeconds * 1000, () => {
      if (isOver) return;
      this.world.met("function timeout", instance.name);
      instance.kill("it timed out");
    });
    const outcome = await new Promise<StepResult>((resolve) => {
      instance.onDeath = (cause) => resolve({ error: "Lambda.Unknown", cause });
      this.world.meter?.resume(handler);
      handlers[handler].runWith(services, JSON.parse(payload)).then(
        (result) => resolve({ output: JSON.stringify(result ?? null) }),
        (error) => {
          this.world.expectInjected(error);
          resolve({ error: error.name, cause: error.message });
        },
      );
    });
    this.world.meter?.pause();
    isOver = true;
    idle.push(warm);
    for (const text of [payload, "output" in outcome ? outcome.output : ""]) {
      const bytes = Buffer.byteLength(text);
      if (bytes > MAX_PAYLOAD_BYTES)
        this.world.fail(
          new Error(`${instance.name} ${about} has a payload of ${bytes} bytes, past Lambda's limit`),
        );
    }
    return outcome;
  }

  private coldStart(handler: HandlerName): Warm {
    const { world } = this;
    const instance = new Instance(world, handler, ++this.instances);
    const services = world.servicesOver(
      new RemoteTable(world, instance),
      world.stepFunctions.clientFor(instance),
      world.platforms.clientsFor(instance),
      (what, act) => instance.call(what, "write", async () => void act()),
    );
    return { instance, services };
  }
}
