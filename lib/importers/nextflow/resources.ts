import type { z } from "zod";
import * as fields from "../../model/fields.js";
import type { Escalation } from "../../model/job.js";
import { MIB } from "../../model/units.js";
import { step, wholeMiB } from "../../policy/retry/escalation.js";
import {
  AMOUNTS,
  type DirectiveReader,
  isZero,
  type TaskState,
  writeDuration,
  writeSize,
} from "./directive-reader.js";
import { ATTEMPTS_SAMPLED, fitGrowth } from "./growth.js";
import { toNumber, toQuantity, Unreadable, type Value } from "./values.js";

export type Resource = "cpus" | "memory" | "time";

/** This is `retry.memory`, `retry.cpus` or `retry.time`, as a configuration spells it. */
export interface Strategy {
  strategy: Escalation["strategy"];
  operand: string | number;
}

/** This is what a block says of one resource. A constant has no `growth`, and what cannot be read has no `amount`. */
export interface ResourceRule {
  amount?: string | number;
  growth?: Strategy;
}

/** These convert each resource to Drover's unit, and back to a configuration's spelling. */
const UNITS: Record<Resource, { read(value: Value): number; write(amount: number): string | number }> = {
  cpus: {
    read: (value) => Math.max(1, Math.trunc(toNumber(value))),
    write: (cpus) => Math.ceil(cpus * 1000) / 1000,
  },
  memory: {
    read: (value) => toQuantity(value, "B").amount / MIB,
    write: (size) => writeSize(wholeMiB(size)),
  },
  time: { read: (value) => toQuantity(value, "s").amount, write: (time) => writeDuration(Math.ceil(time)) },
};

/** A rule may ask why the last attempt failed. These are the exit codes of a memory kill and of Slurm's time limit. */
const EXIT_STATUS: Record<Resource, number> = { cpus: 137, memory: 137, time: 140 };

const strategyName = fields.choice("add", "subtract", "exponential");

/** Reads a resource's first amount and its growth. `attempts` is how many attempts a task can have. */
export function readResource(reader: DirectiveReader, resource: Resource, attempts: number): ResourceRule {
  const stated = statedGrowth(reader, resource);
  if (reader.isLiteral(resource))
    return { amount: reader.take<string | number>(resource, AMOUNTS[resource]), growth: stated };

  const amounts = reader.takeWith(resource, (valueAt) => amountsByAttempt(resource, valueAt));
  const [first] = amounts ?? [];
  if (!amounts || first === undefined) return {};
  const { write } = UNITS[resource];
  const { growth, isExact } = fitGrowth(amounts, attempts);
  if (!isExact && attempts > 1) {
    const exact = amounts.slice(0, attempts);
    const fitted = exact.map((_, at) => step(first, growth, at));
    const [wanted, given] = [exact, fitted].map((ladder) => ladder.map(write).join(", "));
    reader.warnAbout(resource, `no strategy gives ${resource} ${wanted}, so it is imported as ${given}`);
  }
  const operand = growth.strategy === "exponential" ? growth.operand : write(growth.operand);
  return { amount: write(first), growth: growth.operand === 0 ? stated : { ...growth, operand } };
}

/** Evaluates a rule for each attempt in turn, and returns no amounts if it leaves the resource unset. */
function amountsByAttempt(resource: Resource, valueAt: (task: TaskState) => Value): number[] {
  const amounts: number[] = [];
  let previous: Value = null;
  for (let attempt = 1; attempt <= ATTEMPTS_SAMPLED; attempt++) {
    const exitStatus = attempt > 1 ? EXIT_STATUS[resource] : null;
    const previousTrace: Value = attempt > 1 ? new Map([[resource, previous]]) : null;
    previous = valueAt({ attempt, exitStatus, previousTrace });
    // A list with an amount for each attempt gives null past its end.
    if (previous === null && attempt !== 2) break;
    const amount = UNITS[resource].read(previous);
    if (AMOUNTS[resource].safeParse(UNITS[resource].write(amount)).success) amounts.push(amount);
    // A rule that shrinks may reach zero at an attempt that never happens.
    else if (attempt > 2) break;
    else throw new Unreadable(`gives ${UNITS[resource].write(amount)} at attempt ${attempt}`);
  }
  return amounts;
}

/** Reads a `retry_strategy` block, in which the UCLA CDS pipelines state growth instead of computing it. */
function statedGrowth(reader: DirectiveReader, resource: Resource): Strategy | undefined {
  const path = `retry_strategy.${resource}`;
  const [nameKey, operandKey] = [`${path}.strategy`, `${path}.operand`];
  const strategy = reader.take(nameKey, strategyName);
  if (!strategy || reader.takeIf(operandKey, isZero)) return undefined;

  const amount: z.ZodType<string | number> =
    strategy === "exponential" ? fields.positiveNumber : AMOUNTS[resource];
  const operand = reader.take(operandKey, amount);
  const lacking = [operandKey, resource].find((name) => !reader.has(name));
  if (lacking)
    reader.warnAbout(nameKey, `${path} does nothing in Nextflow, since its block sets no ${lacking}`);
  return operand === undefined || lacking ? undefined : { strategy, operand };
}
