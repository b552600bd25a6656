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

/** The file that a runtime starts with. */
export function configFileOf(flags: CommonFlags): string | undefined {
  return flags.config ?? (existsSync(DEFAULT_CONFIG_FILE) ? DEFAULT_CONFIG_FILE : undefined);
}

/** Refusals of what `work` was given name their place in its file. */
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

/** The file if there is one. Otherwise the stored configuration stays, unless there is none yet. */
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
  // It has just been found sound.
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
    // What was written comes first and wins.
    localNodes: nodes.map((node) => ({ ...node, ...size, ...node })),
  };
}
