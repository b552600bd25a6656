import type { Facts } from "../invariants/facts.js";
import { checkWaitsAreKept } from "../invariants/waits.js";
import { expectOk } from "../users.js";
import { randomConfig } from "../workload.js";

/** Applies other quotas and rules a few times, while tasks wait and run. */
export async function changeConfig(facts: Facts, { clusters }: { clusters: object[] }): Promise<void> {
  const { world } = facts;
  const { random, clock } = world;
  for (let left = random.between(1, 4); left > 0; left--) {
    await clock.sleep(random.between(2000, 30_000));
    const tagged = clusters.map((cluster) => ({ ...cluster, tags: random.chance(0.3) ? ["new"] : [] }));
    const document = { ...randomConfig(random), clusters: tagged };
    expectOk(await world.requestUntilAnswered("root", "applyConfig", { document }));
    await clock.sleep(2000);
    await checkWaitsAreKept(facts);
  }
}
