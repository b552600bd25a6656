import type { z } from "zod";
import { resolveConfig } from "../config/resolve.js";
import { InputError, type Problem } from "../model/errors.js";
import { formatMiB, plural } from "../model/units.js";
import { readNextflowConfig } from "./nextflow/config-file.js";
import { AMOUNTS, DirectiveReader, writeSize } from "./nextflow/directive-reader.js";
import type { Directives, Machine, Warn } from "./nextflow/directives.js";
import { toPresets } from "./nextflow/presets.js";
import { readResourcesFile } from "./nextflow/resources-file.js";

interface Options extends Partial<Machine> {
  profile?: string;
  /** This is used when a `resources.json` needs a machine and the flags name none. */
  thisMachine: Machine;
}

/** Converts a Nextflow `.config` or `resources.json` to a configuration, with a warning for each thing left out. */
export function importNextflow(
  text: string,
  file: string,
  options: Options,
): { configuration: object; warnings: Problem[] } {
  const warnings: Problem[] = [];
  const warn: Warn = (line, message) => warnings.push({ file, line, message });
  const isJson = /\.json$/i.test(file) || text.trimStart().startsWith("{");
  const machine = isJson ? machineFor(options, warn) : undefined;
  const { blocks, limits } = machine
    ? { blocks: readResourcesFile(text, file, machine, options.profile), limits: new Map() }
    : readNextflowConfig(text, file, options.profile, warn);

  const configuration = {
    limits: toLimits(limits, machine ?? options, file, warn),
    presets: toPresets(blocks, file, warn),
  };
  if (blocks.length === 0 && limits.size === 0) {
    const message = "has no process settings or withName blocks to import";
    throw new InputError([{ file, line: 1, message }, ...warnings.slice(0, 5)]);
  }
  return {
    configuration: checked(configuration, file),
    warnings: warnings.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)),
  };
}

/** Drops undefined keys, and refuses whatever `--config` would refuse, such as a minimum above its maximum. */
function checked(configuration: object, file: string): object {
  const document = JSON.parse(JSON.stringify(configuration));
  try {
    resolveConfig(document, "agents");
  } catch (error) {
    throw error instanceof InputError
      ? new InputError(error.problems.map((problem) => ({ ...problem, file })))
      : error;
  }
  return document;
}

function machineFor({ cpus, memoryMiB, thisMachine }: Options, warn: Warn): Machine {
  const machine = { cpus: cpus ?? thisMachine.cpus, memoryMiB: memoryMiB ?? thisMachine.memoryMiB };
  if (cpus === undefined || memoryMiB === undefined) {
    const size = `${plural(machine.cpus, "cpu")} and ${formatMiB(machine.memoryMiB)}`;
    warn(undefined, `sized for a machine of ${size}; --cpus and --memory name another`);
  }
  return machine;
}

/** Returns the `limits` section. A machine named on the command line overrides the file's own limits. */
function toLimits(
  given: Directives,
  { cpus, memoryMiB }: Partial<Machine>,
  file: string,
  warn: Warn,
): object | undefined {
  const directives = new Map(given);
  if (cpus !== undefined) directives.set("max.cpus", { value: String(cpus), line: undefined });
  if (memoryMiB !== undefined) directives.set("max.memory", { value: writeSize(memoryMiB), line: undefined });

  const reader = new DirectiveReader(directives, file, warn);
  const boundsAt = (end: string): object | undefined => {
    const bounds = Object.entries<z.ZodType>(AMOUNTS)
      .map(([name, amount]) => [name, reader.take(`${end}.${name}`, amount)])
      .filter(([, bound]) => bound !== undefined);
    return bounds.length > 0 ? Object.fromEntries(bounds) : undefined;
  };
  const limits = { min: boundsAt("min"), max: boundsAt("max") };
  reader.warnAboutUnread();
  return limits.min || limits.max ? limits : undefined;
}
