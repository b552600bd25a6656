import { attemptRefSchema } from "../../model/execution.js";
import type { AwaitCapacityInput, Token } from "../../model/steps.js";
import type { Services } from "../core/services.js";
import { notifyDispatcher } from "../core/wake.js";

/** Joins the queue. The dispatcher answers the token with a booking, or withdraws the waiter. */
export async function awaitCapacity(
  services: Services,
  { input, ...token }: Token & { input: AwaitCapacityInput },
): Promise<void> {
  const { sizing, first, excludedClusters, placement } = input;
  const { clusters, avoid, configVersion } = placement;
  const waiting = await services.store.inbox.addWaiter({
    ...attemptRefSchema.parse(input),
    ...token,
    sizing,
    first,
    clusters,
    avoid,
    excludedClusters,
    configVersion,
    since: input.waitingSince ?? services.now(),
  });
  await notifyDispatcher(services, { waiting });
}
