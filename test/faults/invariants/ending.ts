import { MACHINE_ARNS } from "../world/stack.js";
import type { Facts } from "./facts.js";
import { ensure } from "./violation.js";

/** Far longer than any job here takes, and than the quarter of an hour that the sweeper gives a dead submission. */
const ENDS_WITHIN_MS = 3 * 3_600_000;
const LOOK_EVERY_MS = 2000;

/** Waits for everything to end, and for all that was held to be given back. */
export async function checkEverythingEnds(facts: Facts): Promise<void> {
  const { world } = facts;
  const deadline = world.clock.now() + ENDS_WITHIN_MS;
  for (;;) {
    const left = (await leftOver(facts)).find(([, things]) => things.length > 0);
    if (!left && world.pending === 0) break;
    const [invariant, things] = left ?? [1, ["an invocation"]];
    ensure(
      invariant,
      world.clock.now() < deadline,
      () => `hours after the last fault, there is still ${things.join(", ")}`,
    );
    await world.clock.sleep(world.random.between(1, 2 * LOOK_EVERY_MS));
  }

  const listed = (await world.look("jobs", {})).jobs.map(({ id }) => id);
  for (const { id, executionArn, ended } of facts.jobs.values()) {
    ensure(1, listed.includes(id), () => `job ${id} is not listed`);
    ensure(
      1,
      world.published.get(executionArn) === ended?.state,
      () => `the end of job ${id} was not announced`,
    );
    const { status, error = "Drover." } = world.stepFunctions.executions.get(executionArn) ?? {};
    const died = status === "ABORTED" || !error.startsWith("Drover.");
    const expected = ended?.state === "succeeded" ? "SUCCEEDED" : "FAILED";
    ensure(
      1,
      died || status === expected,
      () => `job ${id} has ${ended?.state}, and its execution has ${status}`,
    );
  }
  for (const { name, machineArn, error } of world.stepFunctions.executions.values()) {
    ensure(1, !error?.startsWith("States."), () => `${name} failed with ${error}`);
    if (machineArn === MACHINE_ARNS.task && error && !error.startsWith("Drover."))
      world.met("failed execution", name);
  }
}

async function leftOver({ world, jobs, tasks, ledgers }: Facts): Promise<[1 | 4 | 7, string[]][]> {
  const unended = [...jobs.values()].filter(({ ended }) => !ended);
  if (unended.length > 0) return [[1, unended.map(({ id }) => `job ${id}`)]];
  const inbox = await world.table.query({ pk: "INBOX" });
  const attempts = [...tasks.values()].flatMap((task) => task.attempts);
  return [
    [7, world.nodes.flatMap(({ running }) => [...running.keys()].map((id) => `a process of ${id}`))],
    [4, [...ledgers.values()].flatMap(({ bookings }) => bookings.map(({ id }) => `a booking for ${id}`))],
    [1, world.stepFunctions.running().map(({ name, position }) => `${name} in ${position?.state}`)],
    [1, inbox.filter(({ sk }) => sk !== "CONFIG").map(({ sk }) => `${sk} in the inbox`)],
    [1, attempts.filter(({ settled }) => !settled).map(({ id }) => `the unsettled attempt ${id}`)],
  ];
}
