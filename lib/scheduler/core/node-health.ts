import type { EndedAttempt } from "../../model/attempt.js";
import { taskId } from "../../model/execution.js";
import type { Ledger, NodeHealth } from "../../model/ledger.js";
import type { Task } from "../../model/task.js";
import { hasEnded } from "../../model/task.js";
import { addStrike, afterAttempt, blameFor } from "../../policy/placement/node-health.js";
import { roundAttempts, unsettled } from "../../policy/retry/attempts.js";
import { nodeChanged, readFleetSummary } from "./fleet.js";
import type { Services } from "./services.js";
import { notifyDispatcher } from "./wake.js";

type Judge = (
  health: NodeHealth | undefined,
  context: { otherUsableNodes: number },
) => NodeHealth | undefined;

const MAX_RACES = 10;

/**
 * Updates node health after an attempt. The attempt counts for or against its own node. Once the task has
 * succeeded, the nodes on which it failed earlier each get a strike.
 */
export async function recordNodeHealth(
  services: Services,
  task: Task,
  attempt: EndedAttempt,
  ownLedger: Ledger | undefined,
): Promise<void> {
  if (ownLedger?.health) {
    await changeHealth(services, ownLedger.name, (health, context) => afterAttempt(health, attempt, context));
  }
  if (unsettled(task).length > 0) return;
  for (const blame of blameFor(roundAttempts(task).filter(hasEnded))) {
    const strike = { id: `${taskId(task.owner)}#${blame.attempt}`, at: services.now() };
    await changeHealth(services, blame.node, (health, context) => addStrike(health, strike, context));
  }
}

/** If the write keeps losing races, the change is dropped. Under such contention, plenty more evidence is arriving. */
async function changeHealth(services: Services, name: string, judge: Judge): Promise<void> {
  for (let races = 0; races < MAX_RACES; races++) {
    const { ledgers } = services.store;
    const [ledger, { nodes }] = await Promise.all([ledgers.get(name), readFleetSummary(services)]);
    if (!ledger?.agent) return;
    const up = nodes.filter(({ cluster, state }) => cluster === ledger.cluster && state === "up");
    const isUp = !ledger.down && !ledger.draining && !ledger.health?.aside;
    const otherUsableNodes = up.reduce((sum, { count }) => sum + count, isUp ? -1 : 0);
    const health = judge(ledger.health, { otherUsableNodes });
    if (health === ledger.health) return;
    if (await ledgers.changeNode(ledger, { health }, "health")) {
      const isAside = health?.aside !== undefined || ledger.health?.aside !== undefined;
      return isAside ? nodeChanged(services, name) : notifyDispatcher(services, { ledger: name });
    }
  }
}
