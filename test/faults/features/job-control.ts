import type { Facts } from "../invariants/facts.js";
import { ensure } from "../invariants/violation.js";
import { controlJob, expectOk, submit } from "../users.js";
import { randomJob, USERS } from "../workload.js";

/** Holds, releases and reorders a few jobs, while their users cancel, skip and retry parts of them. */
export async function holdJobs(facts: Facts, calm: boolean): Promise<void> {
  const { world } = facts;
  const { random, clock } = world;
  const holdOne = async (key: string) => {
    const [user, document] = [random.pick(USERS), randomJob(random, { needsSweeper: !calm })];
    const job = await submit(facts, user, key, document);
    const holding = async () => {
      for (let left = random.between(1, 3); left > 0; left--) {
        await clock.sleep(random.scale(1, 20_000));
        const reply = await world.request(user, "hold", { job });
        if (reply?.status === 200 && facts.jobs.get(job)?.held) facts.heldSince.set(job, clock.now());
        await clock.sleep(random.scale(100, 150_000));
        if (random.chance(0.4)) await world.request(user, "update", { job, priority: random.between(1, 99) });
        await world.request(user, "release", { job });
      }
    };
    await Promise.all([holding(), controlJob(facts, user, job, document)]);
    // A call that was delayed or repeated may hold the job long after its caller has given up.
    for (const until = clock.now() + 200_000; ; await clock.sleep(10_000)) {
      if (facts.jobs.get(job)?.held) await world.request(user, "release", { job });
      else if (clock.now() > until || world.pending === 0) return;
    }
  };
  await Promise.all(["held-0", "held-1"].map(holdOne));
}

/** Submits jobs that each wait for one or two of those before them. Some of them fail, are cancelled or are retried. */
export async function chainJobs(facts: Facts): Promise<void> {
  const { world } = facts;
  const { random, clock } = world;
  const user = random.pick(USERS);
  const [earlier, controls]: [string[], Promise<void>[]] = [[], []];
  for (let at = 0; at < 5; at++) {
    const env = { MS: "3000", FAILS: random.pick(["0", "0", "0.5"]) };
    const document = { groups: [{ name: "step", command: "work", count: 2, env }] };
    const after = random.sample(earlier, random.between(1, 2));
    const { id } = expectOk(
      await world.requestUntilAnswered(user, "submit", { document, after, key: `chain-${at}` }),
    );
    const awaited = facts.jobs.get(id)!.after ?? [];
    ensure(
      2,
      after.every((job) => awaited.includes(job) || facts.jobs.get(job)!.ended?.state === "succeeded"),
      () => `job ${id} does not wait for all of ${after}`,
    );
    earlier.push(id);
    if (random.chance(0.3)) controls.push(controlJob(facts, user, id, document));
    await clock.sleep(random.scale(1, 5000));
  }
  await Promise.all(controls);
}

/** Runs two users' jobs, most of whose groups need one or both of the two licences. */
export async function shareLicenses(facts: Facts, calm: boolean): Promise<void> {
  const { random } = facts.world;
  const runFor = async (user: string) => {
    const job = randomJob(random, { needsSweeper: !calm });
    const groups = job.groups.map((group) => ({
      ...group,
      licenses: { matlab: random.pick([0, 1, 1, 1, 2]) },
    }));
    await controlJob(facts, user, await submit(facts, user, "licensed", { ...job, groups }), { groups });
  };
  await Promise.all(USERS.map(runFor));
}

/** Runs jobs with an `onEnd` that sometimes fails. */
export async function runWithOnEnd(facts: Facts, calm: boolean): Promise<void> {
  const { random } = facts.world;
  const runFor = async (user: string) => {
    const onEnd = { command: "work", env: { MS: String(random.scale(200, 10_000)), FAILS: "0.2" } };
    const document = { ...randomJob(random, { needsSweeper: !calm }), onEnd };
    await controlJob(facts, user, await submit(facts, user, "on-end", document), document);
  };
  await Promise.all(USERS.map(runFor));
}
