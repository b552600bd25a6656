import { resolveConfig } from "../../lib/config/resolve.js";
import { checkEverythingEnds } from "./invariants/ending.js";
import type { Facts } from "./invariants/facts.js";
import { Inspector } from "./invariants/inspector.js";
import { checkReasons } from "./invariants/reasons.js";
import { ensure } from "./invariants/violation.js";
import { injectFaults } from "./operator-faults.js";
import { CLUSTERS, randomBehaviour, randomConfig, randomJob, USERS } from "./workload.js";
import { MACHINE_ARNS } from "./world/stack.js";
import { World } from "./world/world.js";

interface Options {
  /** No faults, no sweeper, and no job that needs one: events alone must get every job to its end. */
  calm?: boolean;
  trace?(line: string): void;
}

/** Applies a configuration, and checks the invariants from then on. */
export async function inspect(world: World, document: object): Promise<Facts> {
  await world.requestUntilAnswered("root", "applyConfig", { document }).then(expectOk);
  return new Inspector(world, resolveConfig(JSON.parse(JSON.stringify(document)), "agents")).facts;
}

export function expectOk({ status, body }: { status: number; body: unknown }) {
  if (status !== 200) throw new Error(`The API answered ${status}: ${JSON.stringify(body)}`);
  return body as { id: string };
}

/** One run, all of it chosen by the seed. Rejects at the first violation, and otherwise says what it met. */
export function simulate(seed: number, { calm = false, trace }: Options = {}): Promise<Map<string, number>> {
  const world = new World(seed, trace);
  const { random, clock } = world;
  world.behaviourOf = (assignment) => randomBehaviour(random, assignment);

  return world.run(async () => {
    const facts = await inspect(world, randomConfig(random));
    for (const cluster of [CLUSTERS[0]!, random.pick(CLUSTERS), CLUSTERS[0]!].slice(
      0,
      random.between(1, 3),
    )) {
      world.addNode(cluster, random.between(2, 4), 4096);
    }
    if (!calm) world.sweepEvery(random.pick([4000, 10_000, 60_000]));
    askWhyNowAndThen(facts);

    const faultsMs = random.between(30_000, 120_000);
    const users = Array.from({ length: random.between(2, 3) }, async (_, key) => {
      await clock.sleep(random.between(0, faultsMs / 5));
      await useDrover(facts, String(key), calm);
    });
    await Promise.all([...users, calm || injectFaults(world, faultsMs)]);
    await checkEverythingEnds(facts);
    if (calm)
      ensure(1, !world.tally.has("cause node-lost"), () => "an attempt was lost, with no fault to lose it");
    return world.tally;
  });
}

/** Submits a job, and then meddles with it. */
async function useDrover({ world, jobs }: Facts, key: string, calm: boolean): Promise<void> {
  const { random, clock } = world;
  const document = randomJob(random, { needsSweeper: !calm });
  if (random.chance(0.15)) {
    const { arn } = world.stepFunctions.engine.start(
      MACHINE_ARNS.job,
      `direct-${key}`,
      JSON.stringify(document),
    );
    return world.met("direct start", arn);
  }
  const user = random.pick(USERS);
  // A caller that never tries again may leave a job half submitted.
  const submission = { document, key };
  const reply = await (random.chance(0.3)
    ? world.request(user, "submit", submission)
    : world.requestUntilAnswered(user, "submit", submission));
  if (!reply) return;
  const { id } = expectOk(reply);
  ensure(1, jobs.has(id), () => `job ${id} was accepted, and is not stored`);

  for (let left = random.pick([0, 1, 3, 6]); left > 0; left--) {
    await clock.sleep(random.scale(100, 40_000));
    const { name, items } = random.pick(document.groups);
    const task = { group: name, index: random.between(0, items.length - 1) };
    const scope = random.pick([{}, { group: name }, task, task]);
    const action = random.pick(["cancel", "skip", "retry", "retry"] as const);
    const resources = action === "retry" && random.chance(0.3) ? { memory: "2 GB" } : undefined;
    world.note(`${user} asks to ${action} ${id} ${JSON.stringify(scope)}`);
    await world.request(user, action, {
      job: id,
      ...(action === "retry" && random.chance(0.6) ? {} : scope),
      resources,
    });
  }
}

function askWhyNowAndThen(facts: Facts): void {
  const { world, jobs } = facts;
  world.clock.after(world.random.between(1000, 30_000), () => {
    const job = world.random.pick([...jobs.values()].filter(({ ended }) => !ended));
    if (job) checkReasons(facts, job.id).catch((error) => world.fail(error));
    askWhyNowAndThen(facts);
  });
}
