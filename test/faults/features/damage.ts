import { FORMAT, type Item } from "../../../lib/store/table.js";
import { checkJobsEnd } from "../invariants/ending.js";
import type { Facts } from "../invariants/facts.js";
import { ensure } from "../invariants/violation.js";
import { identify } from "../layout.js";
import { submit } from "../users.js";
import { USERS } from "../workload.js";
import { MINUTE } from "../world/clock.js";

/** Without another version, a write that is in flight would replace the item and so undo the damage. */
const rewritten = (item: Item): Item => (item.version ? { ...item, version: "damaged" } : item);
const garbled = (item: Item): Item => ({ ...rewritten(item), data: new Uint8Array([255, 254, 253]) });
const newer = (item: Item): Item => ({ ...rewritten(item), format: FORMAT + 1 });

/** Each kind of damage changes the job's items of one kind. */
export const DAMAGES = {
  "garbled spec": { kind: "spec", change: garbled },
  "missing spec": { kind: "spec", change: () => undefined },
  "newer spec": { kind: "spec", change: newer },
  "garbled job": { kind: "job", change: garbled },
  "newer job": { kind: "job", change: newer },
};

export function damageJob({ world, damaged }: Facts, job: string, damage: keyof typeof DAMAGES): void {
  const { kind, change } = DAMAGES[damage];
  damaged.add(job);
  // The handlers now have real errors to report, so only what becomes of the jobs is judged.
  world.allowsErrors = true;
  world.met(damage, job);
  for (const item of world.table.all()) {
    if (identify(item).kind === kind && identify(item).id === job) world.table.overwrite(item, change(item));
  }
  // An instance that has the spec in its cache would never notice.
  world.functions.recycle();
}

/** Submits a job that has work left for hours, and damages it while it is queued or running. */
export async function runDamagedJob(facts: Facts): Promise<void> {
  const { random, clock } = facts.world;
  const env = { MS: "15000" };
  const groups = [
    { name: "first", command: "work", items: ["a", "b", "c"], env },
    { name: "rest", command: "work", count: 2000, maxRunning: 1, env, dependsOn: ["first"] },
  ];
  const job = await submit(facts, random.pick(USERS), "damaged", { groups });
  await clock.sleep(random.scale(1, 40_000));
  damageJob(facts, job, random.pick(Object.keys(DAMAGES) as (keyof typeof DAMAGES)[]));
}

/** Checks that the other jobs end, that the damaged one is reported as isolated, and that it can be cancelled. */
export async function checkIsolation(facts: Facts): Promise<void> {
  const { world } = facts;
  await checkJobsEnd(facts, 8);
  await world.clock.sleep(2 * MINUTE);
  for (const job of facts.damaged) {
    // Nothing is left to isolate if the job ended before the damage, or an operator has stopped its execution.
    const { ended, executionArn } = facts.jobs.get(job)!;
    if (ended || world.stepFunctions.executions.get(executionArn)?.status === "ABORTED") continue;
    const { waiting } = await world.look("why", { job }).catch((error) => {
      throw new Error(`Invariant 8 is broken: why fails for the damaged job ${job}: ${error}`, {
        cause: error,
      });
    });
    const codes = waiting.map(({ code }) => code);
    ensure(8, codes.includes("job-isolated"), () => `job ${job} is damaged, and why gives only [${codes}]`);
    const reply = await world.request(facts.jobs.get(job)!.user, "cancel", { job });
    ensure(8, reply?.status === 200, () => `job ${job} cannot be cancelled: ${JSON.stringify(reply)}`);
  }
}
