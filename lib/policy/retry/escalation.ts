import type { Cause, EndedAttempt } from "../../model/attempt.js";
import type { Limits } from "../../model/config.js";
import type { Escalation, GroupSpec } from "../../model/job.js";
import { roundCpus, type Size } from "../../model/resources.js";
import type { LastAttempt } from "../../model/task.js";
import { clampToLimits } from "../sizing/limits.js";
import { isCharged } from "./causes.js";

/** This tolerance keeps 100 × 1.1, which is 110.00000000000001, from being rounded up to 111. */
const FLOAT_ERROR = 1e-6;

export function wholeMiB(mebibytes: number): number {
  return Math.max(0, Math.ceil(mebibytes - FLOAT_ERROR));
}

export function step(base: number, { strategy, operand }: Escalation, steps: number): number {
  switch (strategy) {
    case "add":
      return base + operand * steps;
    case "subtract":
      return base - operand * steps;
    case "exponential":
      return Math.min(base * operand ** steps, Number.MAX_SAFE_INTEGER);
  }
}

/**
 * Returns the request, escalated by one step for each failed attempt and not yet clamped by `limits`. Steps are
 * counted from the request, so rounding errors never add up, and an unrelated failure undoes no step.
 */
export function escalate({ resources, retry }: GroupSpec, attempts: EndedAttempt[], { min }: Limits): Size {
  const charged = attempts.filter(isCharged);
  const stepped = (key: keyof Size, base: number, rule: Escalation | undefined, after: Cause): number => {
    const steps = charged.filter(({ cause }) => retry.escalate === "attempt" || cause === after).length;
    if (!rule || steps === 0) return base;
    const value = step(base, rule, steps);
    const rounded = key === "cpus" && Number.isInteger(base) ? Math.floor(value + FLOAT_ERROR) : value;
    // If `limits` set no minimum, the size stays at 1 or more, or at the request if that is less, so it cannot
    // vanish.
    return Math.max(rounded, min[key] || Math.min(base, 1));
  };

  const { cpus, memoryMiB, timeSeconds } = resources;
  return {
    ...resources,
    cpus: roundCpus(stepped("cpus", cpus, retry.cpus, "out-of-memory")),
    memoryMiB: wholeMiB(stepped("memoryMiB", memoryMiB, retry.memory, "out-of-memory")),
    ...(timeSeconds !== undefined && {
      timeSeconds: Math.round(stepped("timeSeconds", timeSeconds, retry.time, "timeout") * 1000) / 1000,
    }),
  };
}

/**
 * Returns the size from which a manual retry starts. It keeps the growth that the task had reached, and takes one more
 * step in whatever ran out last. A resource that the retry itself sets is left as it was given.
 */
export function sizeAfterManualRetry(group: GroupSpec, last: LastAttempt, limits: Limits): Size {
  const { resources, retry, setByRetry = [] } = group;
  const request = clampToLimits(resources, limits);
  const size = { ...resources };
  const resume = (key: keyof LastAttempt & keyof Size, rule: Escalation | undefined, after: Cause): void => {
    const reached = last[key];
    if (!rule || reached === undefined || setByRetry.includes(key)) return;
    const next = Math.max(reached, step(reached, rule, last.cause === after ? 1 : 0));
    if (next > (request[key] ?? Number.POSITIVE_INFINITY)) size[key] = next;
  };
  resume("memoryMiB", retry.memory, "out-of-memory");
  resume("cpus", retry.cpus, "out-of-memory");
  resume("timeSeconds", retry.time, "timeout");
  return Number.isInteger(resources.cpus) ? { ...size, cpus: Math.floor(size.cpus + FLOAT_ERROR) } : size;
}

/**
 * Returns the memory to try after a kill at `killedMiB`. Below the request Drover doubles it, and from the request
 * upwards the user's strategy applies.
 */
export function memoryAfterKill(killedMiB: number, requestMiB: number, rule: Escalation): number {
  if (killedMiB < requestMiB) return Math.min(killedMiB * 2, requestMiB);
  return Math.max(wholeMiB(step(killedMiB, rule, 1)), killedMiB);
}
