import type { Facts } from "./invariants/facts.js";
import { ensure } from "./invariants/violation.js";
import { type JobDocument, randomJob, tasksIn, USERS } from "./workload.js";
import { MINUTE } from "./world/clock.js";
import { MACHINE_ARNS } from "./world/stack.js";

export function expectOk({ status, body }: { status: number; body: unknown }) {
  if (status !== 200) throw new Error(`The API answered ${status}: ${JSON.stringify(body)}`);
  return body as { id: string };
}

/** Submits a job, trying until it is answered, and returns its id. */
export async function submit(facts: Facts, user: string, key: string, document: object): Promise<string> {
  const { id } = expectOk(await facts.world.requestUntilAnswered(user, "submit", { document, key }));
  ensure(1, facts.jobs.has(id), () => `job ${id} was accepted, and is not stored`);
  facts.submissions.push({ user, key, id });
  return id;
}

/** Submits a small job in one of the ways that users do, and then cancels, skips and retries parts of it. */
export async function useDrover(facts: Facts, key: string, calm: boolean): Promise<void> {
  const { world } = facts;
  const { random } = world;
  const [user, document] = [random.pick(USERS), randomJob(random, { needsSweeper: !calm })];
  if (random.chance(0.15)) {
    const { arn } = world.stepFunctions.engine.start(
      MACHINE_ARNS.job,
      `direct-${key}`,
      JSON.stringify(document),
    );
    return world.met("direct start", arn);
  }
  // A caller that never tries again may leave a job half submitted.
  if (random.chance(0.3) && !(await world.request(user, "submit", { document, key }))) return;
  await controlJob(facts, user, await submit(facts, user, key, document), document);
}

export async function controlJob({ world, jobs }: Facts, user: string, job: string, { groups }: JobDocument) {
  const { random, clock } = world;
  for (let left = random.pick([0, 1, 3, 6]); left > 0; left--) {
    await clock.sleep(random.scale(100, 40_000));
    const group = random.pick(groups);
    const task = { group: group.name, index: random.between(0, tasksIn(group) - 1) };
    const scope = random.pick([{}, { group: group.name }, task, task]);
    const action = random.pick(["cancel", "skip", "retry", "retry"] as const);
    const resources = action === "retry" && random.chance(0.3) ? { memory: "2 GB" } : undefined;
    world.note(`${user} asks to ${action} ${job} ${JSON.stringify(scope)}`);
    await world.request(user, action, {
      job,
      ...(action === "retry" && random.chance(0.6) ? {} : scope),
      resources,
    });
  }
  // A script retries a job the moment that it ends, which races with the job's last writes.
  if (!random.chance(0.1)) return;
  for (const until = clock.now() + MINUTE; !jobs.get(job)?.ended && clock.now() < until; )
    await clock.sleep(100);
  await world.request(user, "retry", { job });
}
