import type { Execution } from "../../../lib/embedded/states/execution.js";
import { parseExecutionName, taskId } from "../../../lib/model/execution.js";
import type { Facts } from "./facts.js";
import { ensure } from "./violation.js";

const isQueued = ({ position }: Execution): boolean =>
  position?.state === "AwaitCapacity" && position.phase.kind === "waiting";

/** Notes when an execution joined the queue. Its wait lasts until it is given a node, however often it rejoins. */
export function noteWait({ world, waitingSince }: Facts, execution: Execution): void {
  if (!execution.position || execution.position.state === "Run") waitingSince.delete(execution);
  else if (isQueued(execution) && !waitingSince.has(execution))
    waitingSince.set(execution, world.clock.now());
}

/** Checks that the longest wait that the scheduler reports is no shorter than the real one. */
export async function checkWaitsAreKept(facts: Facts): Promise<void> {
  const { world } = facts;
  // A step that is run again much later may stamp its wait with that later time.
  if (world.tally.has("duplicated invocation") || facts.damaged.size > 0) return;
  const booked = facts.bookedTasks();
  const { longestWaitSeconds } = await world.look("health", {});
  for (const [execution, since] of facts.waitingSince) {
    const task = parseExecutionName(execution.name)!;
    // A task with `startWithin` begins a new wait on each cluster that it tries.
    const movesOn = facts.specs.get(task.job)?.groups[task.group]?.placement.startWithinSeconds !== undefined;
    // The time for which a job was held does not count.
    const { held, releasedAt } = facts.jobs.get(task.job) ?? {};
    if (!isQueued(execution) || movesOn || held || releasedAt || booked.has(taskId(task))) continue;
    const seconds = (world.clock.now() - since) / 1000;
    ensure(
      6,
      longestWaitSeconds >= Math.floor(seconds),
      () =>
        `${execution.name} has waited ${seconds} s, and the longest wait is given as ${longestWaitSeconds} s`,
    );
    world.met("wait through a change", execution.name);
  }
}
