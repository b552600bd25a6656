import { existsSync } from "node:fs";
import { measureMachine } from "../agent/machine.js";
import type { DroverClient } from "../client/client.js";
import { resolveConfig } from "../config/resolve.js";
import { readConfigFile } from "../formats/config-file.js";
import type { LoadedFile } from "../formats/document.js";
import { InputError } from "../model/errors.js";
import type { Resources } from "../model/resources.js";
import type { ResponseOf } from "../model/routes.js";
import type { CommonFlags } from "./command.js";
import { warn } from "./output.js";

export const DEFAULT_CONFIG_FILE = "drover.yaml";

export type Configuration = Pick<LoadedFile, "document" | "locate">;

/** Returns the configuration file that a runtime starts with, if there is one. */
export function configFileOf(flags: CommonFlags): string | undefined {
  return flags.config ?? (existsSync(DEFAULT_CONFIG_FILE) ? DEFAULT_CONFIG_FILE : undefined);
}

/** Runs `work`, and adds the place in the file to any input error that it throws. */
export async function located<Result>(
  { locate }: Pick<LoadedFile, "locate">,
  work: () => Result | Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof InputError ? locate(error) : error;
  }
}

/** Reads and checks a file, or makes the default configuration, for the embedded runtime on this machine. */
export async function embeddedConfiguration(
  file: string | undefined,
  machine: Resources,
): Promise<Configuration> {
  const read: Configuration =
    file === undefined ? { document: {}, locate: (error) => error } : readConfigFile(file);
  return { ...read, document: await located(read, () => fillFromMachine(read.document, machine)) };
}

/**
 * Returns the configuration to apply at a start: the file if there is one, or the default if nothing is stored yet.
 * Returns undefined to keep the stored configuration.
 */
export async function startingConfiguration(
  client: DroverClient,
  flags: CommonFlags,
): Promise<Configuration | undefined> {
  const file = configFileOf(flags);
  if (file === undefined && (await client.call("config", {})).version > 0) return undefined;
  return embeddedConfiguration(file, await measureMachine(flags.state));
}

export async function apply(
  client: DroverClient,
  configuration: Configuration,
  dryRun = false,
): Promise<ResponseOf<"applyConfig">> {
  const { document } = configuration;
  const result = await located(configuration, () => client.call("applyConfig", { document, dryRun }));
  if (result.changed || dryRun) result.warnings.forEach(warn);
  return result;
}

/** The scheduler does not know where it runs, so it is told the clusters and the local nodes in full. */
export function fillFromMachine(document: unknown, machine: Resources): object {
  const { clusters } = resolveConfig(document, "agents");
  // The cast is safe, because `resolveConfig` has just validated the document.
  const written = (document ?? {}) as { clusters?: object[]; localNodes?: object[] };
  const home = clusters.find(({ backend }) => backend.type === "agents");
  const nodes = written.localNodes ?? (home ? [{ name: "local", cluster: home.name }] : []);
  const size = {
    cpus: machine.cpus,
    memory: `${machine.memoryMiB} MB`,
    gpus: machine.gpus,
    disk: `${Math.max(1, machine.diskMiB)} MB`,
  };
  return {
    ...written,
    clusters: written.clusters ?? [{ name: "local", backend: { type: "agents" } }],
    // The node's own keys come first in the order, and their values win over the machine's.
    localNodes: nodes.map((node) => ({ ...node, ...size, ...node })),
  };
}
