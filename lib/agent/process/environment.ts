import type { Assignment } from "../../model/agent-protocol.js";
import { passedVariables, shellVariables } from "../../model/shell-variables.js";
import type { Variables } from "../sandbox.js";

/**
 * Returns the variables that a process inherits. They come from the caller's shell if the assignment has them, and
 * otherwise from the agent's. The variables that the agent's `DROVER_PASS_ENV` names are inherited in both cases.
 */
export function inheritedVariables({ callerEnv }: Assignment, secretSources: ReadonlySet<string>): Variables {
  const inherited = { ...passedVariables(process.env), ...(callerEnv ?? shellVariables(process.env)) };
  return Object.fromEntries(Object.entries(inherited).filter(([name]) => !secretSources.has(name)));
}
