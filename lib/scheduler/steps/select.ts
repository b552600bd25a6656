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
    // A cluster that a script made up is no dimension: each would be billed as a metric of its own.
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
