import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DroverClient } from "../client/client.js";
import { UnreachableError } from "../client/errors.js";
import { StateFolderBusy } from "../embedded/errors.js";
import { InputError } from "../model/errors.js";
import { shellVariables } from "../model/shell-variables.js";
import type { CommonFlags } from "./command.js";
import { FoundRuntimeClient, findRuntime } from "./find-runtime.js";
import { clientFor } from "./host/client-for.js";
import { say } from "./output.js";
import { commandLine } from "./target.js";
import { wrap } from "./text.js";

export interface Scheduler {
  client: DroverClient;
  /**
   * The scheduler is `deployed` on AWS, or is another process's runtime that was `found`, or belongs to this process.
   * In that case a `working` one runs tasks, a `passive` one only reads and stores, and an `empty` one stands in for
   * a state folder that does not exist.
   */
  kind: "deployed" | "found" | "working" | "passive" | "empty";
  /** This promise rejects if this process's own runtime cannot go on. */
  failed?: Promise<never>;
  close(): Promise<void>;
}

/**
 * This says what to do when no runtime is up. `look` opens the state folder passively and never creates it. `store`
 * does the same but creates it. `work` starts the whole runtime with its nodes. `running` fails.
 */
export type Need = "look" | "store" | "work" | "running";

/**
 * This is long enough for a runtime that has locked the folder to publish its address, or for a passive one to
 * finish.
 */
const BUSY_TIMEOUT_MS = 30_000;

export const PAUSED = "The work goes on at the next `serve`, `run` or `wait`.";

export function isDeployed(flags: CommonFlags): boolean {
  return flags.stack !== undefined || flags.endpoint !== undefined;
}

/** Returns the variables that tasks on local nodes inherit from this shell. A deployment is sent none. */
export function callerEnvOf(flags: CommonFlags): Record<string, string> | undefined {
  return isDeployed(flags) ? undefined : shellVariables(process.env);
}

/** If another process's runtime goes away meanwhile, `use` is called again with the next one. */
export async function withScheduler<Result>(
  flags: CommonFlags,
  need: Need,
  use: (scheduler: Scheduler) => Promise<Result>,
): Promise<Result> {
  for (;;) {
    const scheduler = await openScheduler(flags, need);
    try {
      return await Promise.race([use(scheduler), ...(scheduler.failed ? [scheduler.failed] : [])]);
    } catch (error) {
      if (!(error instanceof UnreachableError) || scheduler.kind !== "found") throw error;
      if ((await findRuntime(resolve(flags.state)))?.apiUrl === scheduler.client.endpoint) throw error;
      if (need === "work") say("The runtime has gone away. Carrying on with another.");
    } finally {
      await scheduler.close();
    }
  }
}

export async function openScheduler(flags: CommonFlags, need: Need): Promise<Scheduler> {
  const close = async (): Promise<void> => {};
  if (isDeployed(flags)) return { client: await deployedClient(flags), kind: "deployed", close };

  const stateDir = resolve(flags.state);
  return whenFolderIsFree(async (): Promise<Scheduler> => {
    const connection = await findRuntime(stateDir);
    if (connection) return { client: new FoundRuntimeClient(stateDir, connection), kind: "found", close };
    if (need === "running") throw noRuntime(flags);
    if (need === "work") {
      const { startHost } = await import("./host/host.js");
      return { ...(await startHost(flags)), kind: "working" };
    }
    return need === "look" && !existsSync(stateDir) ? openEmpty() : openPassive(stateDir);
  });
}

export async function whenFolderIsFree<Result>(open: () => Promise<Result>): Promise<Result> {
  for (const deadline = Date.now() + BUSY_TIMEOUT_MS; ; await sleep(50)) {
    try {
      return await open();
    } catch (error) {
      if (!(error instanceof StateFolderBusy) || Date.now() > deadline) throw error;
    }
  }
}

export function noteIfPaused({ kind }: Scheduler): void {
  if (kind === "passive") say(wrap(`No runtime is up. ${PAUSED}`));
}

export function noRuntime(flags: CommonFlags): UnreachableError {
  return new UnreachableError(
    `No runtime is up in ${flags.state}.`,
    `Start one with \`${commandLine(flags, "serve")}\`.`,
  );
}

export function refuseDeployment(flags: CommonFlags, verb: string): void {
  if (isDeployed(flags))
    throw new InputError(`${verb} is for the embedded runtime, and takes no --stack or --endpoint`);
}

async function deployedClient({ stack, endpoint = "" }: CommonFlags): Promise<DroverClient> {
  if (stack === undefined) return new DroverClient({ endpoint });
  const { findDeployment } = await import("../client/stack.js");
  return new DroverClient(await findDeployment(stack));
}

async function openPassive(stateDir: string): Promise<Scheduler> {
  const { startRuntime } = await import("../embedded/runtime.js");
  const runtime = await startRuntime({ stateDir, passive: true });
  return { client: clientFor(runtime.connection), kind: "passive", close: () => runtime.close() };
}

async function openEmpty(): Promise<Scheduler> {
  const stateDir = await mkdtemp(join(tmpdir(), "drover-"));
  const remove = (): Promise<void> => rm(stateDir, { recursive: true, force: true });
  try {
    const { client, close } = await openPassive(stateDir);
    return { client, kind: "empty", close: () => close().finally(remove) };
  } catch (error) {
    await remove();
    throw error;
  }
}
