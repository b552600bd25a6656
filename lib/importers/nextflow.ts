import type { z } from "zod";
import { resolveConfig } from "../config/resolve.js";
import { InputError, type Problem } from "../model/errors.js";
import { MAX_PRESETS } from "../model/input-limits.js";
import { formatMiB, plural } from "../model/units.js";
import { type NextflowConfig, readNextflowConfig } from "./nextflow/config-file.js";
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
  const warn: Warn = (place, message) => warnings.push({ ...place, message });
  const isJson = /\.json$/i.test(file) || text.trimStart().startsWith("{");
  const machine = isJson ? machineFor(options, file, warn) : undefined;
  const { blocks, limits, variables }: NextflowConfig = machine
    ? {
        blocks: readResourcesFile(text, file, machine, options.profile),
        limits: new Map(),
        variables: new Map(),
      }
    : readNextflowConfig(text, file, options.profile, warn);
  if (blocks.length === 0 && limits.size === 0) {
    const message = "has no process settings or withName blocks to import";
    throw new InputError([{ file, line: 1, message }, ...warnings.slice(0, 5)]);
  }
  if (blocks.length > MAX_PRESETS)
    throw new InputError([{ file, message: `is over the limit of ${plural(MAX_PRESETS, "selector")}` }]);

  const everyProcess = blocks.find(({ selector }) => !selector)?.directives ?? new Map();
  const surroundings = { variables, everyProcess };
  const allLimits = withMachine(limits, machine ?? options, file);
  const configuration = {
    limits: toLimits(new DirectiveReader(allLimits, surroundings, warn)),
    presets: toPresets(blocks, surroundings, warn),
  };
  return { configuration: checked(configuration, file), warnings: withoutRepeats(warnings) };
}

/** Sorts warnings by place, and gives each message once. A pipeline may set `ext.args` a hundred times. */
function withoutRepeats(warnings: Problem[]): Problem[] {
  const sorted = warnings.toSorted(
    (a, b) => (a.file ?? "").localeCompare(b.file ?? "") || (a.line ?? 0) - (b.line ?? 0),
  );
  const byMessage = new Map<string, { first: Problem; places: Set<string> }>();
  for (const warning of sorted) {
    const repeats = byMessage.get(warning.message) ?? { first: warning, places: new Set() };
    repeats.places.add(`${warning.file}:${warning.line}`);
    byMessage.set(warning.message, repeats);
  }
  return [...byMessage.values()].map(({ first, places }) =>
    places.size > 1
      ? { ...first, message: `${first.message} (also in ${plural(places.size - 1, "other place")})` }
      : first,
  );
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

function machineFor({ cpus, memoryMiB, thisMachine }: Options, file: string, warn: Warn): Machine {
  const machine = { cpus: cpus ?? thisMachine.cpus, memoryMiB: memoryMiB ?? thisMachine.memoryMiB };
  if (cpus === undefined || memoryMiB === undefined) {
    const size = `${plural(machine.cpus, "cpu")} and ${formatMiB(machine.memoryMiB)}`;
    warn({ file }, `sized for a machine of ${size}; --cpus and --memory name another`);
  }
  return machine;
}

/** A machine named on the command line overrides the file's own limits. */
function withMachine(limits: Directives, { cpus, memoryMiB }: Partial<Machine>, file: string): Directives {
  const all = new Map(limits);
  if (cpus !== undefined) all.set("max.cpus", { literal: String(cpus), place: { file } });
  if (memoryMiB !== undefined) all.set("max.memory", { literal: writeSize(memoryMiB), place: { file } });
  return all;
}

function toLimits(reader: DirectiveReader): object | undefined {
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
