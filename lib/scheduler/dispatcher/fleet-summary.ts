import { kindOf } from "../../policy/placement/node-state.js";
import { summaryOfFleet } from "../core/fleet.js";
import type { Cycle } from "./context.js";

/** The load in the summary only guides the choice of a cluster, so it may be this old. */
const LOAD_EVERY_MS = 500;

/** Writes the summary that the steps of a task read. A new kind of node, or a new configuration, goes in at once. */
export async function summarizeFleet({ services, state, memory }: Cycle): Promise<void> {
  const { configVersion, nodes } = state.fleet;
  const kinds = [configVersion, ...new Set(nodes.map(kindOf))].join();
  if (kinds === memory.summarized.kinds && state.now - memory.summarized.at < LOAD_EVERY_MS) return;
  await services.store.fleetSummaries.put(summaryOfFleet(state.fleet));
  memory.summarized = { at: state.now, kinds };
}
