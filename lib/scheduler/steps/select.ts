import type { AwaitCapacityInput, SelectClusterInput } from "../../model/steps.js";
import { interruptedTooOften } from "../../policy/placement/criteria.js";
import { boundPlacement, newestNames } from "../../policy/placement/step-size.js";
import { place } from "../core/placement.js";
import type { SelectorEffects } from "../core/selectors/chain.js";
import type { Services } from "../core/services.js";
import { readTaskContext } from "../core/task-context.js";

export async function select(services: Services, sized: SelectClusterInput): Promise<AwaitCapacityInput> {
  const context = await readTaskContext(services, sized);
  const excludedClusters = newestNames([
    ...sized.excludedClusters,
    ...interruptedTooOften(context.group, context.attempts),
  ]);
  const timed: SelectorEffects["timed"] = ({ outcome, cluster = "none" }, milliseconds) =>
    // Only a selected cluster is a dimension. A script can make up names, and each would be billed as its own
    // metric.
    services.telemetry.measure("SelectorTime", milliseconds, "Milliseconds", {
      outcome,
      cluster: outcome === "selected" ? cluster : "none",
    });
  const task = { ...sized, size: sized.sizing.size, excludedClusters };
  return {
    ...sized,
    excludedClusters,
    placement: boundPlacement(await place(context, task, { random: services.random, timed })),
  };
}
