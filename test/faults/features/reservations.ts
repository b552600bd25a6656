import type { Facts } from "../invariants/facts.js";
import { expectOk, submit } from "../users.js";
import { USERS } from "../workload.js";

/** Asks for every node at once, which is more than the allotment allows, and runs a job on what is granted. */
export async function reserveNodes(facts: Facts): Promise<void> {
  const { world } = facts;
  const { random, clock } = world;
  const user = random.pick(USERS);
  await clock.sleep(random.between(500, 20_000));
  await Promise.all(
    world.nodes.map(async ({ name }) => {
      await clock.sleep(random.scale(1, 100));
      await world.request(user, "reserve", { node: name });
    }),
  );
  const groups = [{ name: "own", command: "work", count: 3, env: { MS: "3000" } }];
  const job = await submit(facts, user, "reserved", { class: "reserved", groups });
  await clock.sleep(random.between(5000, 40_000));
  expectOk(await world.requestUntilAnswered(user, "cancel", { job }));

  // A call that was delayed or repeated may reserve a node long after its caller has given up.
  for (const until = clock.now() + 200_000; ; await clock.sleep(10_000)) {
    const reserved = [...facts.ledgers.values()].filter(({ reservation }) => reservation);
    if (reserved.length === 0 && (clock.now() > until || world.pending === 0)) return;
    for (const { name } of reserved) await world.request(user, "unreserve", { node: name });
  }
}
