import { z } from "zod";
import { InputError, quote } from "../../model/errors.js";
import { listOf, positiveNumber, wholeNumber } from "../../model/fields.js";
import { AMOUNTS, DirectiveReader, isZero } from "./directive-reader.js";
import type { ProcessBlock, Warn } from "./directives.js";

interface Strategy {
  strategy: string;
  operand: string | number;
}

const strategyName = z.enum(["add", "subtract", "exponential"], "use add, subtract or exponential");
const exitCodes = listOf(wholeNumber(1, 255), { max: 255 });

/** Nextflow retries at the same size, where Drover would double the memory. */
const KEEP_MEMORY: Strategy = { strategy: "add", operand: "0 MB" };

/** Returns a preset for each block, in the same order. A key that the block does not set is undefined. */
export function toPresets(blocks: ProcessBlock[], file: string, warn: Warn): object[] {
  const withMemoryStrategy: RegExp[] = [];
  let commonCodes: number[] = [];

  return blocks.map((block) => {
    const withName = toExpression(block, file, warn);
    const reader = new DirectiveReader(block.directives, file, warn);
    const resources = {
      cpus: reader.take("cpus", AMOUNTS.cpus),
      memory: reader.take("memory", AMOUNTS.memory),
      time: reader.take("time", AMOUNTS.time),
      gpus: reader.take("accelerator", wholeNumber(0, 10_000)),
      disk: reader.take("disk", AMOUNTS.disk),
    };

    const ownCommonCodes = reader.take("commonRetryCodes", exitCodes);
    commonCodes = ownCommonCodes ?? commonCodes;
    const extraCodes = reader.take("ext.retry_codes", exitCodes);
    const codes = extraCodes ? [...new Set([...commonCodes, ...extraCodes])] : ownCommonCodes;

    const memory = strategyOf(reader, "memory");
    const inherits = withMemoryStrategy.some((earlier) => earlier.test(withName));
    if (memory) withMemoryStrategy.push(new RegExp(`^(?:${withName})$`));

    const preset = {
      withName,
      resources: Object.values(resources).some((amount) => amount !== undefined) ? resources : undefined,
      maxRunning: reader.take("maxForks", wholeNumber(0)) || undefined,
      retry: {
        escalate: "attempt",
        ...retriesOf(reader, codes),
        memory: memory ?? (inherits ? undefined : KEEP_MEMORY),
        cpus: strategyOf(reader, "cpus"),
        time: strategyOf(reader, "time"),
      },
    };
    reader.warnAboutUnread();
    return preset;
  });
}

function retriesOf(reader: DirectiveReader, codes: number[] | undefined): object {
  const onError = reader.take("errorStrategy", z.string());
  const retries = reader.take("maxRetries", wholeNumber(-1, 999));
  if (onError !== undefined && onError !== "retry") {
    reader.warnAbout(
      "errorStrategy",
      `of errorStrategy ${quote(onError)}, only "no retries" is carried over`,
    );
    return { attempts: 1 };
  }
  if (retries === -1) reader.warnAbout("maxRetries", "retries without end are not carried over");
  return {
    // Nextflow reads maxRetries = 0 as 1.
    attempts: retries === undefined || retries === -1 ? undefined : Math.max(retries, 1) + 1,
    exitCodes: onError === "retry" ? "any" : codes,
  };
}

function strategyOf(reader: DirectiveReader, resource: "cpus" | "memory" | "time"): Strategy | undefined {
  const path = `retry_strategy.${resource}`;
  const [nameKey, operandKey] = [`${path}.strategy`, `${path}.operand`];
  const strategy = reader.take(nameKey, strategyName);
  if (!strategy || reader.takeIf(operandKey, isZero)) return undefined;

  const amount: z.ZodType<string | number> = strategy === "exponential" ? positiveNumber : AMOUNTS[resource];
  const operand = reader.take(operandKey, amount);
  const lacking = [operandKey, resource].find((name) => !reader.has(name));
  if (lacking)
    reader.warnAbout(nameKey, `${path} does nothing in Nextflow, since its block sets no ${lacking}`);
  return operand === undefined || lacking ? undefined : { strategy, operand };
}

function toExpression({ pattern, line }: ProcessBlock, file: string, warn: Warn): string {
  const negated = pattern.startsWith("!");
  const given = negated ? pattern.slice(1) : pattern;
  const names = given.replace(/(?<=^|\|)[\w.*:]*:(?=\w+(?:\.\*)?(?:\||$))/g, "");
  if (names !== given) warn(line, `groups have no workflow path, so ${quote(given)} becomes ${quote(names)}`);
  if (/(?<!\(\?):/.test(names))
    warn(line, `groups have no workflow path, so check what ${quote(names)} matches`);
  try {
    new RegExp(names);
  } catch {
    throw new InputError([{ file, line, message: `${quote(pattern)} is not a regular expression` }]);
  }
  return negated ? `(?!(?:${names})$).*` : names;
}
