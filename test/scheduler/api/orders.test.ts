import { expect, it } from "vitest";
import { MAX_PAYLOAD_BYTES } from "../../../lib/embedded/lambda/protocol.js";
import type { Orders } from "../../../lib/model/agent-protocol.js";
import { isAttemptOf } from "../../../lib/model/execution.js";
import { hasAttempt } from "../../../lib/model/ledger.js";
import { handOut } from "../../../lib/scheduler/api/hand-out.js";
import { expectOk } from "../../faults/users.js";
import { World } from "../../faults/world/world.js";
import { joining, payloadBytes, syncing } from "./support.js";

/** Each task's assignment takes about 500 KB of a reply. */
const large = (tasks: number) => ({ count: tasks * 10_000, chunk: 10_000 });

/** The test plays the agent, which calls only when it is told to. */
function withNode(steps: (node: ReturnType<typeof nodeIn>) => Promise<void>) {
  const world = new World(1);
  return world.run(async () => {
    await world.requestUntilAnswered("n1", "join", joining("n1")).then(expectOk);
    await steps(nodeIn(world));
  });
}

function nodeIn(world: World) {
  const running: { id: string }[] = [];
  const call = async (user: string, route, fields: object) =>
    expectOk(await world.requestUntilAnswered(user, route, fields));
  return {
    world,
    running,
    call,
    async book(user: string, group: object, untilBooked: number) {
      const { id } = await call(user, "submit", {
        document: { groups: [{ name: "g", command: "x", ...group }] },
      });
      const booked = async () => (await world.store.ledgers.get("n1"))!.bookings.filter(hasAttempt).length;
      while ((await booked()) < untilBooked) await world.clock.sleep(100);
      return id;
    },
    async sync() {
      const orders = (await call("n1", "sync", syncing("n1", { running }))) as unknown as Orders;
      expect(payloadBytes(JSON.stringify(orders))).toBeLessThan(MAX_PAYLOAD_BYTES);
      running.push(...orders.start.map(({ id }) => ({ id })));
      return orders;
    },
  };
}

it("hands out more than one reply holds, each attempt once, and says while more is waiting", () =>
  withNode(async ({ book, sync, running }) => {
    await book("ada", large(13), 13);
    const replies = [await sync()];
    while (replies.at(-1)!.more) replies.push(await sync());

    expect(replies.map(({ start }) => start.length)).toEqual([5, 5, 3]);
    expect(running.map(({ id }) => id).sort()).toEqual(replies[0].booked.toSorted());
  }));

it("puts every stop, and another user's later task, in the first reply", () =>
  withNode(async ({ world, book, call, sync }) => {
    const stopped = await book("ada", { count: 2 }, 2);
    await book("ada", large(13), 15);
    const small = await book("bob", {}, 16);
    const alsoLarge = await book("cy", large(1), 17);
    await call("ada", "cancel", { job: stopped });
    await world.clock.sleep(2000);

    const { start, stop, more } = await sync();
    const countOf = (job: string) => start.filter(({ id }) => isAttemptOf(job, id)).length;
    expect([stop.length, countOf(small), countOf(alsoLarge), more]).toEqual([2, 1, 1, true]);
  }));

it("fails an attempt whose assignment no reply can hold, and hands out the rest", () =>
  withNode(async ({ world, book, call, sync }) => {
    const secret = { name: "s", from: { file: "/".repeat(4096) } };
    await call("root", "applyConfig", { document: { secrets: [secret] } });
    const secrets = Object.fromEntries(Array.from({ length: 1000 }, (_, at) => [`S${at}`, "s"]));
    const job = await book("ada", { secrets, shell: Array(100).fill("\u0001".repeat(4096)) }, 1);
    await book("bob", {}, 2);

    expect(await sync()).toEqual({ start: [expect.anything()], stop: [], booked: expect.anything() });
    await world.clock.sleep(5000);
    expect((await world.look("tasks", { job })).tasks).toMatchObject([
      { state: "failed", attempts: [{ cause: "launch-failed", detail: expect.stringContaining("6 MB") }] },
    ]);
  }));

it("keeps a task that needs a capability from an older agent, says so, and hands it out after an upgrade", () =>
  withNode(async ({ world, book, call, sync }) => {
    const job = await book("ada", { gracePeriod: "1m" }, 0);
    await world.clock.sleep(5000);
    expect((await sync()).booked).toEqual([]);
    expect(await world.look("why", { job })).toMatchObject({
      waiting: [{ code: "no-nodes", numbers: { outdated: 1 } }],
      notes: ["Node n1 runs an older agent, which lacks grace-period."],
    });

    const capabilities = ["grace-period", "teleport"];
    await call("n1", "join", joining("n1", { capabilities }));
    await world.clock.sleep(5000);
    expect((await sync()).start).toMatchObject([{ graceSeconds: 60 }]);
    expect((await world.look("capacity", {})).nodes).toMatchObject([{ tags: [], capabilities }]);
  }));

it("takes back a booking whose node has since joined without the capability", () =>
  withNode(async ({ world, book, call, sync }) => {
    await call("n1", "join", joining("n1", { capabilities: ["grace-period"] }));
    const job = await book("ada", { gracePeriod: "1m" }, 1);
    await call("n1", "join", joining("n1"));

    expect((await sync()).start).toEqual([]);
    await world.clock.sleep(5000);
    expect((await world.look("tasks", { job })).tasks).toMatchObject([
      { state: "waiting", attempts: [{ cause: "node-lost", charged: false }] },
    ]);
  }));

it("hands out other jobs' attempts when one job cannot be read", async () => {
  const warnings: object[] = [];
  const orders = await handOut({ telemetry: { warn: (_, fields) => warnings.push(fields) } } as never, {
    bookings: [{ id: "bad.0.0" }, { id: "good.0.0" }] as never,
    taken: new Set(),
    maxBytes: 1000,
    assign: async ({ id }) =>
      isAttemptOf("bad", id) ? Promise.reject(new Error("damaged")) : ({ id } as never),
  });
  expect(orders).toEqual({ start: [{ id: "good.0.0" }] });
  expect(warnings).toEqual([{ attempt: "bad.0.0", error: new Error("damaged") }]);
});

it("keeps the straggler scan off an attempt that is storing its outputs", () =>
  withNode(async ({ world, call }) => {
    await call("ada", "submit", { document: { groups: [{ name: "g", command: "work" }] } });
    await world.clock.sleep(10_000);
    const bookings = async () => (await world.store.ledgers.get("n1"))!.bookings;
    const [{ id, leftToFinish }] = await bookings();
    await call("n1", "sync", syncing("n1", { running: [{ id, isStoring: true }] }));
    expect([leftToFinish, (await bookings())[0]?.leftToFinish]).toEqual([undefined, true]);
  }));
