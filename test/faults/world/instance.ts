import type { HandlerName } from "../../../lib/model/environment.js";
import { CALL_FAULTS, type Fault, InjectedError } from "./fault-injector.js";
import type { World } from "./world.js";

const READ_FAULTS: Fault[] = ["throttled call", "dropped call", "delayed call"];

/** An instance of a function makes the calls that meet faults. Once it is dead, it sends and hears nothing. */
export class Instance {
  isAlive = true;
  onDeath: (why: string) => void = () => {};

  readonly name: string;

  constructor(
    private readonly world: World,
    readonly handler: HandlerName,
    number: number,
  ) {
    this.name = `${handler}/${number}`;
  }

  kill(why: string): void {
    this.isAlive = false;
    this.onDeath(why);
  }

  async call<Result>(
    request: string,
    kind: "read" | "write",
    act: () => Promise<Result>,
    { faults: writeFaults = CALL_FAULTS as readonly Fault[], longestMs = Infinity } = {},
  ): Promise<Result> {
    const { clock, random, faults } = this.world;
    const what = `${this.name} ${request}`;
    const injected = faults.inject(what, kind === "read" ? READ_FAULTS : writeFaults);
    const [fault, ms] = [injected?.fault, Math.min(injected?.ms ?? 0, longestMs)];
    // A request that has left lands even if its sender dies meanwhile.
    const send = async (): Promise<Result> => {
      if (!this.isAlive) return silence();
      await clock.sleep(random.between(1, 12));
      this.world.note(what);
      return act();
    };

    if (fault === "delayed call" || fault === "dropped call") await clock.sleep(ms);
    if (fault === "throttled call") await clock.sleep(100);
    if (fault === "crash before a write") this.kill("it crashed");
    if (fault === "throttled call" || fault === "dropped call") return this.fail(fault);
    if (fault === "repeated call" || fault === "lost reply" || fault === "crash after a write") {
      await send().catch(() => {});
      if (fault === "crash after a write") this.kill("it crashed");
      await clock.sleep(ms);
      if (fault === "lost reply") return this.fail(fault);
    }
    const result = await send().finally(() => this.world.meter?.resume(this.handler));
    return this.isAlive ? result : silence();
  }

  private fail(fault: Fault): Promise<never> {
    return this.isAlive ? Promise.reject(new InjectedError(fault)) : silence();
  }
}

function silence(): Promise<never> {
  return new Promise(() => {});
}
