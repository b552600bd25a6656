import { InputError, quote } from "../../model/errors.js";
import { wholeNumber } from "../../model/fields.js";
import { AMOUNTS, DirectiveReader, type Surroundings } from "./directive-reader.js";
import type { Directives, ProcessBlock, Warn } from "./directives.js";
import { type Resource, type ResourceRule, readResource, type Strategy } from "./resources.js";
import { DEFAULT_ATTEMPTS, RetryReader } from "./retries.js";
import type { Token } from "./tokens.js";

const CONSTANT: Record<Resource, Strategy> = {
  cpus: { strategy: "add", operand: 0 },
  memory: { strategy: "add", operand: "0 MB" },
  time: { strategy: "add", operand: "0s" },
};
const DOUBLING: Strategy = { strategy: "exponential", operand: 2 };

/** Returns a preset for each block, in the same order. A key that the block does not set is undefined. */
export function toPresets(blocks: ProcessBlock[], surroundings: Surroundings, warn: Warn): object[] {
  const retryReader = new RetryReader();
  let usualAttempts = DEFAULT_ATTEMPTS;
  // Presets merge key by key, so a block must undo any growth, or lack of it, that it could inherit.
  const mayGrow = new Set<Resource>(["memory"]);
  let mayKeepMemory = false;

  function growthOf(
    resource: Resource,
    { amount, growth }: ResourceRule,
    isSet: boolean,
  ): Strategy | undefined {
    if (growth) mayGrow.add(resource);
    if (growth || !isSet) return growth;
    // Memory that could not be read must still be able to grow, as it does with no import.
    if (amount === undefined) return resource === "memory" && mayKeepMemory ? DOUBLING : undefined;
    mayKeepMemory ||= resource === "memory";
    return mayGrow.has(resource) ? CONSTANT[resource] : undefined;
  }

  return blocks.map(({ selector, directives }) => {
    const reader = new DirectiveReader(withMemoryPerCpu(directives, surroundings), surroundings, warn);
    const retries = retryReader.read(reader, !selector);
    const attempts = retries.attempts ?? usualAttempts;
    if (!selector) usualAttempts = attempts;

    const resources: Record<string, unknown> = {};
    const growth: Record<string, unknown> = {};
    for (const resource of ["cpus", "memory", "time"] as const) {
      const rule = readResource(reader, resource, attempts);
      resources[resource] = rule.amount;
      growth[resource] = growthOf(resource, rule, reader.has(resource));
    }
    resources.gpus = reader.take("accelerator", wholeNumber(0, 10_000));
    resources.disk = reader.take("disk", AMOUNTS.disk);

    const preset = {
      [selector?.kind ?? "withName"]: selector ? toPattern(selector, warn) : ".*",
      resources: unlessEmpty(resources),
      maxRunning: reader.take("maxForks", wholeNumber(0)) || undefined,
      retry: unlessEmpty({ escalate: unlessEmpty(growth) && "attempt", ...retries, ...growth }),
    };
    reader.warnAboutUnread();
    return preset;
  });
}

function unlessEmpty(keys: object): object | undefined {
  return Object.values(keys).some((value) => value !== undefined) ? keys : undefined;
}

/** When every process's memory follows from `task.cpus`, a block that changes the cpus changes the memory too. */
function withMemoryPerCpu(directives: Directives, { everyProcess }: Surroundings): Directives {
  const memory = everyProcess.get("memory");
  const usesCpus = ({ text, inside }: Token): boolean => text === "task.cpus" || inside.some(usesCpus);
  return memory && "expression" in memory && memory.expression.some(usesCpus) && directives.has("cpus")
    ? new Map([["memory", memory], ...directives])
    : directives;
}

function toPattern({ kind, pattern, place }: NonNullable<ProcessBlock["selector"]>, warn: Warn): string {
  const given = pattern.replace(/^!\s*/, "");
  try {
    new RegExp(given);
  } catch {
    throw new InputError([{ ...place, message: `${quote(pattern)} is not a regular expression` }]);
  }
  if (kind === "withLabel") return given === pattern ? given : `!${given}`;

  const names = given.replace(/(?<=^|\|)[\w.*:]*:(?=(?:\.\*)?(?:\w|\w*\([\w.*|]+\))[\w.*]*(?:\||$))/g, "");
  if (names !== given)
    warn(place, `groups have no workflow path, so ${quote(given)} becomes ${quote(names)}`);
  if (/(?<!\(\?):/.test(names))
    warn(place, `groups have no workflow path, so check what ${quote(names)} matches`);
  return given === pattern ? names : `(?!(?:${names})$).*`;
}
