import { setTimeout as sleep } from "node:timers/promises";
import { measureMachine } from "../agent/machine.js";
import { readConfigFile } from "../formats/config-file.js";
import type { ResponseOf } from "../model/routes.js";
import type { CommonFlags } from "./command.js";
import { apply, type Configuration, embeddedConfiguration, startingConfiguration } from "./configuration.js";
import { readNodeRecord } from "./host/node-record.js";
import type { Scheduler } from "./scheduler.js";

const NODES_TIMEOUT_MS = 15_000;

/** Reads a configuration file. For the embedded runtime, it also fills in this machine's local nodes. */
export async function configurationFor(
  { kind }: Scheduler,
  file: string,
  flags: CommonFlags,
): Promise<Configuration> {
  if (kind === "deployed") return readConfigFile(file);
  const record = kind === "found" ? await readNodeRecord(flags.state) : undefined;
  return embeddedConfiguration(file, record?.machine ?? (await measureMachine(flags.state)));
}

/**
 * Returns the configuration that a job submitted by this command should run under, or undefined to keep the active
 * one.
 */
export async function configurationToUse(
  scheduler: Scheduler,
  flags: CommonFlags,
): Promise<Configuration | undefined> {
  const { kind, client } = scheduler;
  if (kind === "passive" || kind === "empty") return startingConfiguration(client, flags);
  // A runtime that this process started has already applied the file. Any other keeps its own unless --config names
  // one.
  return kind === "working" || flags.config === undefined
    ? undefined
    : configurationFor(scheduler, flags.config, flags);
}

/**
 * Applies a configuration, and waits for a running runtime's nodes to follow it, so that the next job meets the new
 * nodes.
 */
export async function activateConfiguration(
  { client, kind }: Scheduler,
  configuration: Configuration,
  flags: CommonFlags,
): Promise<ResponseOf<"applyConfig">> {
  const result = await apply(client, configuration);
  for (
    const deadline = Date.now() + NODES_TIMEOUT_MS;
    kind === "found" && Date.now() < deadline;
    await sleep(25)
  ) {
    const record = await readNodeRecord(flags.state);
    if (!record || record.version >= result.version) break;
  }
  return result;
}

/** Gives the stand-in for a missing state folder the configuration that a runtime started there would apply. */
export async function seedDefaultConfig(scheduler: Scheduler, flags: CommonFlags): Promise<void> {
  const configuration =
    scheduler.kind === "empty" ? await startingConfiguration(scheduler.client, flags) : undefined;
  if (configuration) await apply(scheduler.client, configuration);
}
