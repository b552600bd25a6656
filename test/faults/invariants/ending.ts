import { groupBy } from "../../../lib/model/collections.js";
import { INBOX_KINDS, identify } from "../layout.js";
import { DAY, MINUTE } from "../world/clock.js";
import { MACHINE_ARNS } from "../world/stack.js";
import type { World } from "../world/world.js";
import type { Facts } from "./facts.js";
import { ensure, type Invariant } from "./violation.js";

/** This is far longer than any job here takes, and than the 15 minutes that the sweeper gives a dead submission. */
const ENDS_WITHIN_MS = 180 * MINUTE;
const LOOK_EVERY_MS = 2000;
const THINGS_NAMED = 10;

type LeftOver = [Invariant, string[]][];

/** Waits for every job that is not damaged to end. */
export function checkJobsEnd({ world, jobs, damaged }: Facts, invariant: Invariant): Promise<void> {
  return waitUntilGone(world, () => {
    const unended = [...jobs.values()].filter(({ id, ended }) => !ended && !damaged.has(id));
    return [[invariant, unended.map(({ id }) => `job ${id}`)]];
  });
}

/** Waits for everything to end, and for all that was held to be given back. */
export async function checkEverythingEnds(facts: Facts): Promise<void> {
  const { world, damaged } = facts;
  await checkJobsEnd(facts, 1);
  await waitUntilGone(world, () => leftOver(facts));

  const listed = await listJobs(world);
  for (const { id, executionArn, ended } of facts.jobs.values()) {
    if (damaged.has(id) || ended!.at + world.retentionDays * DAY < world.clock.now() + 1000) continue;
    ensure(1, listed.has(id), () => `job ${id} is not listed`);
    await checkStatistics(world, id);
    ensure(
      1,
      world.published.get(executionArn) === ended?.state,
      () => `the end of job ${id} was not announced`,
    );
    const { executions, expired } = world.stepFunctions;
    const { status, error = "Drover." } = executions.get(executionArn) ?? expired.get(executionArn) ?? {};
    const died = status === "ABORTED" || !error.startsWith("Drover.");
    const expected = ended?.state === "succeeded" ? "SUCCEEDED" : "FAILED";
    ensure(
      1,
      died || status === expected,
      () => `job ${id} has ${ended?.state}, and its execution has ${status}`,
    );
  }
  // Where months pass, records of usage expire at other times than tasks do.
  if (!world.expiry) await checkUsage(facts);
  for (const { name, machineArn, error } of world.stepFunctions.executions.values()) {
    ensure(1, !error?.startsWith("States."), () => `${name} failed with ${error}`);
    if (machineArn === MACHINE_ARNS.task && error && !error.startsWith("Drover."))
      world.met("failed execution", name);
  }
}

/** Each outcome must be counted once, though statistics move from the job's item to pages. */
async function checkStatistics(world: World, job: string): Promise<void> {
  const { groups } = await world.store.jobs.withStatistics((await world.store.jobs.get(job))!);
  for (const [group, { stages, causes }] of groups.entries()) {
    const succeeded = stages.reduce((sum, [stage, tasks]) => sum + (stage === "succeeded" ? tasks : 0), 0);
    const counted = causes?.success ?? 0;
    ensure(2, counted === succeeded, () => `${job}.${group} counts ${counted} of ${succeeded} successes`);
  }
}

/** Each attempt must be counted once, in its job's totals. */
async function checkUsage({ world, tasks, damaged }: Facts): Promise<void> {
  const { usage } = await world.look("usage", { by: "job" });
  for (const [job, own] of groupBy(tasks.values(), ({ owner }) => owner.job)) {
    if (damaged.has(job)) continue;
    const attempts = (await Promise.all(own.map((task) => world.store.tasks.allAttempts(task)))).flat();
    const cpuMs = attempts.reduce(
      (sum, { cpus, startedAt, endedAt }) => sum + cpus * (endedAt! - (startedAt ?? endedAt!)),
      0,
    );
    const counted = usage.find((row) => row.job === job) ?? { attempts: 0, cpuHours: 0 };
    ensure(
      2,
      counted.attempts === attempts.length && Math.abs(counted.cpuHours * 3_600_000 - cpuMs) < 0.01,
      () =>
        `job ${job} made ${attempts.length} attempts of ${cpuMs} cpu-ms, and counts ${JSON.stringify(counted)}`,
    );
  }
}

async function waitUntilGone(world: World, look: () => LeftOver): Promise<void> {
  const deadline = world.clock.now() + ENDS_WITHIN_MS;
  for (;;) {
    const left = look().find(([, things]) => things.length > 0);
    if (!left) return;
    const [invariant, things] = left;
    ensure(
      invariant,
      world.clock.now() < deadline,
      () => `hours after the last fault, there is still ${things.slice(0, THINGS_NAMED).join(", ")}`,
    );
    await world.clock.sleep(world.random.between(1, 2 * LOOK_EVERY_MS));
  }
}

function leftOver({ world, jobs, tasks, ledgers, damaged }: Facts): LeftOver {
  const unended = [...jobs.values()].filter(({ id, ended }) => !ended && !damaged.has(id));
  const inbox = world.table.all().filter((item) => INBOX_KINDS.includes(identify(item).kind));
  const attempts = [...tasks.values()].flatMap((task) => (damaged.has(task.owner.job) ? [] : task.attempts));
  return [
    [1, unended.map(({ id }) => `job ${id}`)],
    [7, world.processes().map(({ id }) => `a process of ${id}`)],
    [7, world.platforms.unended().map(({ name }) => `the container ${name}`)],
    [4, [...ledgers.values()].flatMap(({ bookings }) => bookings.map(({ id }) => `a booking for ${id}`))],
    [1, world.stepFunctions.running().map(({ name, position }) => `${name} in ${position?.state}`)],
    [1, inbox.map(({ sk }) => `${sk} in the inbox`)],
    [1, attempts.filter(({ settled }) => !settled).map(({ id }) => `the unsettled attempt ${id}`)],
    [1, world.pending > 0 ? ["an invocation"] : []],
  ];
}

async function listJobs(world: World): Promise<Set<string>> {
  const listed = new Set<string>();
  let after: string | undefined;
  do {
    const { jobs, next } = await world.look("jobs", after === undefined ? {} : { after });
    for (const { id } of jobs) listed.add(id);
    after = next;
  } while (after !== undefined);
  return listed;
}
