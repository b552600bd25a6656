import type { Variables } from "../sandbox.js";

const ALWAYS_PASSED = "PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ LD_LIBRARY_PATH".split(" ");
const NEVER_PASSED = ["AWS_*", "DROVER_*"];

function matches(name: string, patterns: readonly string[]): boolean {
  return patterns.some((each) => (each.endsWith("*") ? name.startsWith(each.slice(0, -1)) : name === each));
}

/** Returns the part of the agent's environment that a task sees. `DROVER_PASS_ENV` names further variables. */
export function inheritedVariables(agent: NodeJS.ProcessEnv, secretSources: ReadonlySet<string>): Variables {
  const passed = [...ALWAYS_PASSED, ...(agent.DROVER_PASS_ENV ?? "").split(/[\s,]+/)];
  const names = Object.keys(agent).filter(
    (name) => matches(name, passed) && !matches(name, NEVER_PASSED) && !secretSources.has(name),
  );
  return Object.fromEntries(names.map((name) => [name, agent[name] ?? ""]));
}
