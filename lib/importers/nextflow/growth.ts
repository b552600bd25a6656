import type { Escalation } from "../../model/job.js";
import { step } from "../../policy/retry/escalation.js";

/** A rule that holds for this many attempts is taken to hold for all. */
export const ATTEMPTS_SAMPLED = 8;
const TOLERANCE = 1e-6;

/**
 * Returns the strategy that gives the same amounts as a rule on `task.attempt`. If none does, it returns the thriftiest
 * one that gives no attempt less than the rule would. `attempts` is how many attempts a task can have.
 */
export function fitGrowth(amounts: number[], attempts: number): { growth: Escalation; isExact: boolean } {
  const always = closestGrowth(amounts);
  return always.isExact ? always : closestGrowth(amounts.slice(0, Math.max(2, attempts)));
}

function closestGrowth(amounts: number[]): { growth: Escalation; isExact: boolean } {
  const [first = 0, ...later] = amounts;
  const increment = Math.max(...later.map((amount, at) => (amount - first) / (at + 1)));
  const factor = Math.max(...later.map((amount, at) => (amount / first) ** (1 / (at + 1))));
  const linear: Escalation = { strategy: increment < 0 ? "subtract" : "add", operand: Math.abs(increment) };
  const exponential: Escalation = { strategy: "exponential", operand: Number(factor.toPrecision(9)) };

  const excess = (growth: Escalation): number =>
    amounts.reduce((sum, amount, at) => sum + Math.abs(step(first, growth, at) / amount - 1), 0);
  const growth = excess(exponential) < excess(linear) - TOLERANCE ? exponential : linear;
  return { growth, isExact: excess(growth) < TOLERANCE };
}
