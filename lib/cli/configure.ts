import { setTimeout as sleep } from "node:timers/promises";
import { measureMachine } from "../agent/machine.js";
import { readConfigFile } from "../formats/config-file.js";
import type { ResponseOf } from "../model/routes.js";
import type { CommonFlags } from "./command.js";
import { apply, type Configuration, embeddedConfiguration, startingConfiguration } from "./configuration.js";
import { readNodeRecord } from "./host/node-record.js";
import type { Scheduler } from "./scheduler.js";

const FOLLOW_PATIENCE_MS = 15_000;

/** A file as this scheduler should be given it. */
export async function configurationFor(
  { kind }: Scheduler,
  file: string,
  flags: CommonFlags,
): Promise<Configuration> {
  if (kind === "deployed") return readConfigFile(file);
  const record = kind === "found" ? await readNodeRecord(flags.state) : undefined;
  return embeddedConfiguration(file, record?.machine ?? (await measureMachine(flags.state)));
}

/** What a job submitted by this command runs under, where that is not simply the configuration in force. */
export async function configurationToUse(
  scheduler: Scheduler,
  flags: CommonFlags,
): Promise<Configuration | undefined> {
  const { kind, client } = scheduler;
  if (kind === "passive" || kind === "empty") return startingConfiguration(client, flags);
  // A runtime that this process started already has it. Any other keeps its own unless one is named.
  return kind === "working" || flags.config === undefined
    ? undefined
    : configurationFor(scheduler, flags.config, flags);
}

/** Applies it, and lets a running runtime's nodes catch up, so that the next job meets the new ones. */
export async function putInForce(
  { client, kind }: Scheduler,
  configuration: Configuration,
  flags: CommonFlags,
): Promise<ResponseOf<"applyConfig">> {
  const result = await apply(client, configuration);
  for (
    const deadline = Date.now() + FOLLOW_PATIENCE_MS;
    kind === "found" && Date.now() < deadline;
    await sleep(25)
  ) {
    const record = await readNodeRecord(flags.state);
    if (!record || record.version >= result.version) break;
  }
  return result;
}

/** Lets a state folder that does not exist be shown as it would be once a runtime had started there. */
export async function furnish(scheduler: Scheduler, flags: CommonFlags): Promise<void> {
  const configuration =
    scheduler.kind === "empty" ? await startingConfiguration(scheduler.client, flags) : undefined;
  if (configuration) await apply(scheduler.client, configuration);
}
