import { resolve } from "node:path";
import type { DroverClient } from "../client/client.js";
import { UnreachableError } from "../client/errors.js";
import { findRuntime } from "../embedded/connection.js";
import type { CommonFlags } from "./command.js";
import { say } from "./output.js";
import { noRuntime, openScheduler, type Scheduler } from "./scheduler.js";

/** A `serve` that is being restarted has this long to take its state folder back. */
const RESTART_TIMEOUT_MS = 10_000;

/**
 * Keeps a long-running command connected. If the runtime goes away, it connects to the next one, or starts its own
 * after a wait.
 */
export class ReconnectingScheduler {
  /** This promise rejects if this process's own runtime cannot go on. */
  readonly failed: Promise<never>;
  private fail: (error: unknown) => void = () => {};
  private current?: Scheduler;
  private lostAt?: number;
  private searching?: Promise<Scheduler>;

  constructor(private readonly flags: CommonFlags) {
    this.failed = new Promise((_, reject) => {
      this.fail = reject;
    });
  }

  get isOwn(): boolean {
    return this.current?.kind === "working";
  }

  /** Fails if the scheduler does not answer. */
  async open(): Promise<void> {
    await this.withClient((client) => client.call("health", {}));
  }

  async withClient<Result>(use: (client: DroverClient) => Promise<Result>): Promise<Result> {
    const scheduler = this.current ?? (await this.search());
    try {
      return await use(scheduler.client);
    } catch (error) {
      if (error instanceof UnreachableError && scheduler.kind === "found" && scheduler === this.current) {
        this.current = undefined;
        this.lostAt = Date.now();
      }
      throw error;
    }
  }

  async close(): Promise<void> {
    await this.searching?.catch(() => {});
    await this.current?.close();
  }

  private search(): Promise<Scheduler> {
    this.searching ??= this.find().finally(() => {
      this.searching = undefined;
    });
    return this.searching;
  }

  private async find(): Promise<Scheduler> {
    const awaitsRestart = this.lostAt !== undefined && Date.now() - this.lostAt < RESTART_TIMEOUT_MS;
    if (awaitsRestart && !(await findRuntime(resolve(this.flags.state)))) {
      const remedy = `The console starts one itself after ${RESTART_TIMEOUT_MS / 1000} seconds.`;
      throw new UnreachableError(noRuntime(this.flags).message, remedy);
    }
    this.current = await openScheduler(this.flags, awaitsRestart ? "running" : "work");
    this.current.failed?.catch(this.fail);
    if (this.isOwn) say(`No runtime was up in ${this.flags.state}, so the console runs one.`);
    return this.current;
  }
}
