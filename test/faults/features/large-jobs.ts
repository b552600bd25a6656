import type { Facts } from "../invariants/facts.js";
import { controlJob, expectOk, submit } from "../users.js";
import { type JobDocument, USERS } from "../workload.js";
import type { Random } from "../world/random.js";

const numbers = (count: number): string[] => Array.from({ length: count }, (_, at) => String(at));

function group(name: string, more: object, env: object = {}) {
  return { name, command: "work", env: { MS: "1500", FAILS: "0.05", ...env }, ...more };
}

/** Each of the children waits for one row of the matrix. */
function matchedMatrix(rows: number, columns: number, children: number, ms: number): JobDocument["groups"] {
  const dependsOn = [{ group: "grid", mode: "match", keys: ["ROW"] }];
  return [
    group("grid", { matrix: { ROW: numbers(rows), COLUMN: numbers(columns) } }, { MS: String(ms) }),
    ...numbers(children).map((at) => group(`row${at}`, { dependsOn }, { ROW: String(Number(at) % rows) })),
  ];
}

function graph(random: Random, groups: number, ms: number): JobDocument["groups"] {
  return Array.from({ length: groups }, (_, at) => {
    const parents = Array.from(
      { length: at < 3 ? 0 : random.between(1, 2) },
      () => `g${random.between(0, at - 1)}`,
    );
    return group(`g${at}`, { dependsOn: [...new Set(parents)] }, { MS: String(ms) });
  });
}

/** Runs a job of many groups, or one with a matrix, to its end. */
export async function runWideJob(facts: Facts): Promise<void> {
  const { random } = facts.world;
  const groups = random.chance(0.5)
    ? graph(random, random.between(20, 80), 1500)
    : matchedMatrix(random.between(3, 8), random.between(3, 8), random.between(4, 20), 1500);
  const user = random.pick(USERS);
  await controlJob(facts, user, await submit(facts, user, "wide", { groups }), { groups });
}

/** Submits a job near the limits. It would take too long to finish, so it is cancelled after a while. */
export async function runHugeJob(facts: Facts): Promise<void> {
  const { world } = facts;
  const { random } = world;
  const slow = { MS: "20000" };
  const groups = random.pick([
    () => matchedMatrix(300, 300, 600, 20_000),
    () => graph(random, 5000, 20_000),
    () => [group("all", { count: 100_000 }, slow)],
    // Random names compress badly, so the spec needs several items.
    () => [group("all", { items: Array.from({ length: 100_000 }, () => random.next().toString(36)) }, slow)],
  ])();
  const user = random.pick(USERS);
  const job = await submit(facts, user, "huge", { groups });
  await world.clock.sleep(random.between(5000, 40_000));
  expectOk(await world.requestUntilAnswered(user, "cancel", { job }));
}

/** Runs tasks so small that they all fit on one node, with more items between them than one reply can hold. */
export async function runLargeChunks(facts: Facts): Promise<void> {
  const resources = { cpus: 0.05, memory: "64 MB" };
  const groups = [group("all", { count: 200_000, chunk: 10_000, resources }, { NEEDS_MIB: "1" })];
  // By then the agents are idle, and collect all of their work in one call.
  await facts.world.clock.sleep(25_000);
  await submit(facts, "eve", "chunks", { groups });
}

/** Runs a few tasks whose items are so long that they are stored in pages. */
export async function runPagedItems(facts: Facts): Promise<void> {
  const items = numbers(8).map((at) => ({
    value: at,
    env: { INDEX_AND_PADDING: `${at} `.padEnd(30_000, "x") },
  }));
  const groups = [group("all", { items })];
  await controlJob(facts, "ada", await submit(facts, "ada", "paged", { groups }), { groups });
}

/** Submits enough like jobs at once to fill a backlog, and cancels, skips and retries some while they are in it. */
export async function runLikeJobs(facts: Facts): Promise<void> {
  const { random } = facts.world;
  const [user, groups] = [random.pick(USERS), [group("one", { resources: { cpus: 2 } }, { MS: "4000" })]];
  await Promise.all(
    numbers(random.between(12, 18)).map(async (at) => {
      const job = await submit(facts, user, `like-${at}`, { groups });
      if (random.chance(0.3)) await controlJob(facts, user, job, { groups });
    }),
  );
}

/** Submits about a hundred one-task jobs in a loop for each user, and cancels a few of them while they are queued. */
export async function runManyJobs(facts: Facts): Promise<void> {
  const { world } = facts;
  const { random } = world;
  const loop = async (user: string) => {
    for (let left = random.between(40, 120); left > 0; left--) {
      const groups = [group("one", { resources: { cpus: random.pick([1, 1, 2]) } })];
      const job = await submit(facts, user, `loop-${left}`, {
        groups,
        class: random.chance(0.1) ? "urgent" : undefined,
      });
      if (random.chance(0.1))
        world.clock.after(random.scale(100, 60_000), () => world.request(user, "cancel", { job }));
    }
  };
  await Promise.all(USERS.map(loop));
}
