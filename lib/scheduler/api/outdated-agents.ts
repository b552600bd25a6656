import type { GroupSpec } from "../../model/job.js";
import type { Ledger } from "../../model/ledger.js";
import { missingCapabilities, neededCapabilities } from "../../policy/placement/capabilities.js";

/** Returns a note for each live node whose agent lacks a capability that one of the groups needs. */
export function outdatedAgentNotes(groups: GroupSpec[], ledgers: Ledger[]): string[] {
  const kinds = [...new Map(groups.map((group) => [neededCapabilities(group).join(), group])).values()];
  return ledgers.flatMap(({ name, agent, down }) => {
    const missing = new Set(
      agent && !down ? kinds.flatMap((group) => missingCapabilities(group, agent)) : [],
    );
    return missing.size > 0
      ? [`Node ${name} runs an older agent, which lacks ${[...missing].join(" and ")}.`]
      : [];
  });
}
