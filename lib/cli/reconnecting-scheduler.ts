import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { DroverClient } from "../client/client.js";
import { UnreachableError } from "../client/errors.js";
import type { CommonFlags } from "./command.js";
import { findRuntime } from "./find-runtime.js";
import { HAND_OVER_SIGNAL } from "./host/background.js";
import { say } from "./output.js";
import { markReader, mayReaderStay } from "./reader-file.js";
import { noRuntime, openScheduler, type Scheduler } from "./scheduler.js";
import { commandLine } from "./target.js";

const CHECK_MS = 50;
/** The state folder is let go when no page has asked for anything for this long. */
const IDLE_MS = 5000;
/** A command that has asked for the state folder has this long to take it. */
const YIELD_MS = 2000;

/**
 * Keeps the console connected. It runs a runtime only if none is up when it starts, and hands that over to a `serve`.
 * Whenever it later finds none, it reads the state folder without running anything, and gives way to any command.
 */
export class ReconnectingScheduler {
  /** This promise rejects if this process's own runtime cannot go on. */
  readonly failed: Promise<never>;
  private fail: (error: unknown) => void = () => {};
  private readonly stateDir: string;
  private readonly calls = new Set<Promise<unknown>>();
  private current?: Scheduler;
  private opening?: Promise<Scheduler>;
  private releasing?: Promise<void>;
  private usedAt = 0;

  constructor(private readonly flags: CommonFlags) {
    this.stateDir = resolve(flags.state);
    this.failed = new Promise((_, reject) => {
      this.fail = reject;
    });
  }

  /** This is the console's own runtime, if it runs one. */
  get host(): Scheduler["host"] {
    return this.current?.host;
  }

  /** If no runtime is up, this says so, and how to resume the work. */
  get paused(): string | undefined {
    if (this.current?.kind !== "passive") return undefined;
    return `No runtime is up, so unfinished jobs are paused. \`${commandLine(this.flags, "serve")}\` resumes them.`;
  }

  /** Fails if the scheduler does not answer. */
  async open(): Promise<void> {
    process.on(HAND_OVER_SIGNAL, () => {
      if (this.host) this.release(this.host.handOver);
    });
    const { failed } = await this.connect(() => openScheduler(this.flags, "console"));
    failed?.catch(this.fail);
    if (this.host) say(`No runtime was up in ${this.flags.state}, so the console runs one.`);
    await this.withClient((client) => client.call("health", {}));
  }

  async withClient<Result>(use: (client: DroverClient) => Promise<Result>): Promise<Result> {
    for (;;) {
      const scheduler = this.current ?? (await this.connect(() => this.find()));
      const call = use(scheduler.client);
      this.calls.add(call);
      try {
        return await call;
      } catch (error) {
        if (!(error instanceof UnreachableError) || scheduler.kind !== "found") throw error;
        if (scheduler === this.current) this.current = undefined;
        if ((await findRuntime(this.stateDir))?.apiUrl === scheduler.client.endpoint) throw error;
      } finally {
        this.calls.delete(call);
        this.usedAt = Date.now();
      }
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.opening, this.releasing]);
    const last = this.current;
    this.current = undefined;
    await last?.close();
  }

  private connect(open: () => Promise<Scheduler>): Promise<Scheduler> {
    this.opening ??= open()
      .then((scheduler) => {
        this.current = scheduler;
        if (scheduler.kind === "passive") this.readUntilAsked(scheduler).catch(this.fail);
        return scheduler;
      })
      .finally(() => {
        this.opening = undefined;
      });
    return this.opening;
  }

  private async find(): Promise<Scheduler> {
    await this.releasing;
    if (!existsSync(this.stateDir)) throw noRuntime(this.flags);
    return openScheduler(this.flags, "look");
  }

  private async readUntilAsked(scheduler: Scheduler): Promise<void> {
    await markReader(this.stateDir);
    const isInUse = (): boolean => this.calls.size > 0 || Date.now() - this.usedAt < IDLE_MS;
    while (scheduler === this.current && mayReaderStay(this.stateDir) && isInUse()) await sleep(CHECK_MS);
    if (scheduler === this.current) this.release(scheduler.close);
  }

  /** The calls that are under way finish first, and later ones wait for the next scheduler. */
  private release(close: () => Promise<void>): void {
    this.current = undefined;
    this.releasing = Promise.allSettled(this.calls)
      .then(close)
      .then(() => sleep(YIELD_MS), this.fail);
  }
}
