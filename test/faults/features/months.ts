import { digestOf } from "../../../lib/scheduler/core/submission.js";
import { checkEverythingEnds } from "../invariants/ending.js";
import type { Facts } from "../invariants/facts.js";
import { ensure } from "../invariants/violation.js";
import { injectFaults } from "../operator-faults.js";
import { expectOk } from "../users.js";
import { randomJob } from "../workload.js";
import { DAY } from "../world/clock.js";
import { EXECUTION_KEPT_MS, LATEST_DELETION_MS } from "../world/expiry.js";

/** A task's item is kept so much longer than a job's. */
const TASK_GRACE_MS = 30 * DAY;

/** Lets items and executions expire, and then has users come back to their old jobs and use their keys again. */
export async function letMonthsPass(facts: Facts): Promise<void> {
  const { world } = facts;
  const { random } = world;
  const retention = world.retentionDays * DAY;
  // The nodes may all go away while jobs are unfinished, for longer than a finished job is kept.
  if (random.chance(0.4)) await world.skipTime(retention + LATEST_DELETION_MS);

  for (let left = random.between(1, 2); left > 0; left--) {
    await checkEverythingEnds(facts);
    // Users return just before something expires, while it is half deleted, or when it is all gone.
    const expiry = random.pick([retention, retention, retention + TASK_GRACE_MS, EXECUTION_KEPT_MS]);
    await world.skipTime(expiry + random.between(-DAY / 2, 1.5 * LATEST_DELETION_MS));
    if (random.chance(0.5)) world.functions.recycle();
    const readable = facts.submissions.filter(({ id }) => !facts.damaged.has(id));
    const visits = random.sample(readable, 3).map((submission) => comeBack(facts, submission));
    await Promise.all([...visits, random.chance(0.3) && injectFaults(world, 30_000)]);
  }
}

async function comeBack(facts: Facts, { user, key, id: job }: Facts["submissions"][number]): Promise<void> {
  const { world } = facts;
  const { random } = world;
  await world.clock.sleep(random.between(0, 10_000));
  expectOk(await world.requestUntilAnswered(user, "jobs", {}));
  for (const route of random.sample(["job", "tasks", "why", "retry"] as const, 2)) {
    const { status } = await world.requestUntilAnswered(user, route, { job });
    ensure(1, [200, 404].includes(status), () => `${route} of the old job ${job} gave ${status}`);
  }

  const document = randomJob(random, { needsSweeper: true });
  const reply = await world.requestUntilAnswered(user, "submit", { document, key });
  // A key stays taken for as long as its job is kept. Another visit may have just used it, and not yet been answered.
  const isTaken = [...facts.jobs.values()].some(({ keyDigest }) => keyDigest === digestOf(user, key));
  if (reply.status === 409 && isTaken) return;
  const { id } = expectOk(reply);
  ensure(1, facts.jobs.has(id), () => `job ${id} was accepted, and is not stored`);
  facts.submissions.push({ user, key, id });
  world.met("reused key", id);
}
