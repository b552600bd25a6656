import type { Size } from "../../model/resources.js";
import type { AwaitCapacityInput } from "../../model/steps.js";
import { findCandidates, placementInputOf } from "../../policy/placement/criteria.js";
import { nodesToAvoid } from "../../policy/placement/node-health.js";
import type { SelectorEffects } from "./selectors/chain.js";
import { runSelectors } from "./selectors/chain.js";
import type { TaskContext } from "./task-context.js";

/**
 * Chooses the clusters for an attempt. If there is no candidate, the task waits, and is placed again when the
 * clusters or their nodes change.
 */
export async function place(
  { spec, group, fleet, attempts, number }: TaskContext,
  {
    job,
    index,
    size,
    excludedClusters,
  }: { job: string; index: number; size: Size; excludedClusters: string[] },
  effects: SelectorEffects,
): Promise<AwaitCapacityInput["placement"]> {
  const { config, configVersion, nodes } = fleet;
  const avoid = nodesToAvoid(attempts);
  const { clusters, reason } = findCandidates(
    { ...placementInputOf(spec, group, config), size, excludedClusters },
    config,
    nodes,
  );
  if (clusters.length === 0) return { clusters: [], rationale: reason, selectors: [], avoid, configVersion };

  const { cluster, rationale, declined, byLoad } = await runSelectors(
    {
      job: { id: job, name: spec.name, user: spec.user, class: spec.class.name },
      task: { group: group.name, index, attempt: number, size, earlier: attempts },
      candidates: clusters,
      nodes,
      selectors: config.selectors,
    },
    effects,
  );
  const others = byLoad ? clusters.map(({ name }) => name).filter((name) => name !== cluster) : [];
  const byCriteria = group.placement.criteria.length > 0 || excludedClusters.length > 0;
  return {
    clusters: [cluster, ...others],
    rationale: byLoad && byCriteria ? `${reason}; ${rationale}` : rationale,
    selectors: declined,
    avoid,
    configVersion,
  };
}
