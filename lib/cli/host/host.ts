import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { measureMachine } from "../../agent/machine.js";
import type { DroverClient } from "../../client/client.js";
import type { Connection } from "../../embedded/connection.js";
import { type RuntimeOptions, startRuntime } from "../../embedded/runtime.js";
import type { CommonFlags } from "../command.js";
import { apply, configFileOf, embeddedConfiguration } from "../configuration.js";
import { warn } from "../output.js";
import { clientFor } from "./client-for.js";
import { configWatch } from "./config-watch.js";
import { LocalNodes } from "./local-nodes.js";

/**
 * A host is a running embedded runtime that has its configuration and its local nodes, and that other commands
 * can find.
 */
export interface Host {
  connection: Connection;
  client: DroverClient;
  /** This promise rejects if the runtime cannot go on. */
  failed: Promise<never>;
  close(): Promise<void>;
}

type HostOptions = Pick<RuntimeOptions, "port" | "scheduleMs" | "lambdaConcurrency"> & {
  verbose?: boolean;
};

const POLL_MS = 400;

export async function startHost(
  flags: CommonFlags,
  { verbose = false, ...options }: HostOptions = {},
): Promise<Host> {
  const stateDir = resolve(flags.state);
  const file = configFileOf(flags);
  const machine = await measureMachine(stateDir);
  const configuration = await embeddedConfiguration(file, machine);

  const runtime = await startRuntime({ stateDir, ...options });
  const { connection } = runtime;
  const client = clientFor(connection);
  const nodes = new LocalNodes({ stateDir, connection, client, machine, verbose });
  const closing = new AbortController();
  let polling: Promise<unknown> | undefined;
  const close = async (): Promise<void> => {
    closing.abort();
    await polling;
    // The agents go first, so that they can still report what they stopped.
    await nodes.close();
    await runtime.close();
  };

  try {
    if (file !== undefined || (await client.call("config", {})).version === 0)
      await apply(client, configuration);
    await nodes.reconcile();
    await runtime.writeConnectionFile();
  } catch (error) {
    await close();
    throw error;
  }
  const checks = [
    () => nodes.reconcile(),
    ...(file === undefined ? [] : [configWatch(client, file, machine, configuration)]),
  ];
  polling = Promise.all(checks.map((check) => repeat(check, closing.signal)));
  const failed = runtime.failed.then((error) => Promise.reject(error));
  failed.catch(() => {});
  return { connection, client, failed, close };
}

/** Runs a check until the signal aborts. A check that fails is tried again, and each new error is printed once. */
async function repeat(check: () => Promise<void>, signal: AbortSignal): Promise<void> {
  let lastFailure: string | undefined;
  while (await sleep(POLL_MS, true, { signal }).catch(() => false)) {
    const failure = await check().then(
      () => undefined,
      (error: Error) => error.message,
    );
    if (failure !== undefined && failure !== lastFailure) warn(failure);
    lastFailure = failure;
  }
}
