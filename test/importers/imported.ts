import { resolveConfig } from "../../lib/config/resolve.js";
import { importNextflow } from "../../lib/importers/nextflow.js";
import { admitJob } from "../../lib/policy/admission/admission.js";
import { ladderOf } from "../../lib/policy/retry/ladder.js";

export const GB = 1024;
export const MACHINE = { cpus: 16, memoryMiB: 31 * GB };

/** Imports a Nextflow file, and returns ways to ask what a group with a name and labels would get. */
export function imported(text: string, options: object = {}, file = "f") {
  const { configuration, warnings } = importNextflow(text, file, { thisMachine: MACHINE, ...options });
  const config = resolveConfig(configuration, "agents");
  const groupOf = (name: string, ...labels: string[]) =>
    admitJob(
      { groups: [{ name, labels, command: "true" }] },
      { config, nodes: [], caller: { user: "ada", admin: false } },
    ).spec.groups[0]!;
  const ladder = (name: string, ...labels: string[]) =>
    ladderOf({
      group: groupOf(name, ...labels),
      attempts: [],
      limits: config.limits,
      largestSizes: undefined,
      history: undefined,
    });
  const memory = (name: string, ...labels: string[]) =>
    ladder(name, ...labels).map(({ memoryMiB }) => memoryMiB);
  return {
    config,
    groupOf,
    ladder,
    memory,
    warnings: warnings.map(({ line, message }) => `${line}: ${message}`),
  };
}
