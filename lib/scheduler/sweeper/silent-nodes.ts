import { checkLiveness } from "../../policy/placement/heartbeat.js";
import { markAttemptsLost } from "../core/attempts.js";
import { nodeChanged } from "../core/fleet.js";
import { inParallel } from "../core/parallel.js";
import type { Services } from "../core/services.js";
import type { SchedulerState } from "../core/state.js";

/** Marks silent nodes as down, and their attempts as lost. */
export function reconcileNodes(services: Services, { fleet, now }: SchedulerState): Promise<void> {
  const { ledgers } = services.store;
  return inParallel(fleet.ledgers, async (ledger) => {
    const liveness = checkLiveness(ledger, now);
    switch (liveness.action) {
      case "none":
        return;
      case "suspect":
        return ledgers.suspect(ledger, now);
      case "forget":
        await ledgers.forget(ledger);
        return nodeChanged(services, ledger.name);
      case "mark-attempts-lost":
        return markAttemptsLost(services, ledger);
      case "mark-down": {
        const down = await ledgers.changeNode(ledger, { down: liveness.reason }, "seenAt");
        if (!down) return;
        await nodeChanged(services, ledger.name);
        await markAttemptsLost(services, down);
      }
    }
  });
}
