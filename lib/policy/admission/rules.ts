import type { z } from "zod";
import type { Path } from "../../model/errors.js";
import {
  type Escalation,
  type PlacementRule,
  type RetryRule,
  STRATEGIES,
  type StragglerRule,
} from "../../model/job.js";
import {
  OPERAND_KINDS,
  operandSchema,
  type Settings,
  stragglerParameters,
  toSize,
} from "../../model/job-file.js";
import { oneOf, Problems } from "../../model/parse.js";
import type { Size } from "../../model/resources.js";
import type { MergedSettings } from "./settings.js";

export const DEFAULT_REQUEST: Size = { cpus: 1, memoryMiB: 512, gpus: 0, diskMiB: 0 };
const DOUBLING: Escalation = { strategy: "exponential", operand: 2 };

export function requestOf({ resources }: Settings): Size {
  return { ...DEFAULT_REQUEST, ...toSize(resources) };
}

export function retryRuleOf(merged: MergedSettings): RetryRule {
  const {
    attempts = 3,
    exitCodes = [],
    outOfMemoryCodes = [],
    outOfMemoryOutput,
    escalate = "cause",
  } = merged.values.retry ?? {};
  return {
    attempts,
    exitCodes,
    outOfMemoryCodes,
    outOfMemoryOutput,
    escalate,
    memory: escalationOf(merged, "memory") ?? DOUBLING,
    cpus: escalationOf(merged, "cpus"),
    time: escalationOf(merged, "time"),
  };
}

function escalationOf(merged: MergedSettings, resource: "memory" | "cpus" | "time"): Escalation | undefined {
  const given = merged.values.retry?.[resource];
  if (!given) return undefined;
  const keys = ["retry", resource];
  const { strategy = resource === "memory" ? DOUBLING.strategy : undefined } = given;
  if (strategy === undefined) {
    merged.refuse([...keys, "strategy"], `is required: ${oneOf(STRATEGIES)}`);
    return undefined;
  }
  const usual = OPERAND_KINDS[strategy] === "factor" ? DOUBLING.operand : undefined;
  const operand = read(
    merged,
    [...keys, "operand"],
    operandSchema(strategy, resource),
    given.operand ?? usual,
  );
  return operand === undefined ? undefined : { strategy, operand };
}

export function placementRuleOf({ placement = {} }: Settings): PlacementRule {
  const { criteria = [], nodeTags = [], startWithin, maxInterruptions } = placement;
  return { criteria, nodeTags, startWithinSeconds: startWithin, maxInterruptions };
}

export function stragglerRuleOf(merged: MergedSettings): StragglerRule | undefined {
  const given = merged.values.stragglerHandling ?? {};
  const { type, parameters = {}, action = "restart", minRuntime = 10, maxInterventions = 1 } = given;
  if (type !== "quantile-deviation") return undefined;
  const both = read(merged, ["stragglerHandling", "parameters"], stragglerParameters, parameters);
  return both && { type, ...both, action, minRuntimeSeconds: minRuntime, maxInterventions };
}

function read<Value>(
  merged: MergedSettings,
  keys: Path,
  schema: z.ZodType<Value>,
  input: unknown,
): Value | undefined {
  const problems = new Problems();
  const value = problems.parse(schema, input, keys);
  for (const { path = keys, message } of problems.list) merged.refuse(path, message);
  return value;
}
