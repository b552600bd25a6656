import { describe, expect, it } from "vitest";
import { fairShares, waitingByCluster } from "../../../lib/policy/dispatch/fair-shares.js";
import { aClass } from "../../support/builders.js";
import { fixed, node, SECOND, World } from "./world.js";

const ALL = 1000;

describe("DUCC's share rows", () => {
  it.each([
    [100, [200, 100, 50], [ALL, ALL, ALL], [58, 28, 14]],
    [100, [200, 100, 50], [10, ALL, ALL], [10, 60, 30]],
    [100, [300, 100], [ALL, ALL], [75, 25]],
    [75, [1, 1], [ALL, ALL], [38, 37]],
    [38, [1, 1], [ALL, ALL], [19, 19]],
    [10, [1, 1, 1], [ALL, ALL, ALL], [4, 3, 3]],
    [2, [1, 1, 1], [ALL, ALL, ALL], [1, 1, 0]],
    [10, [1, 1, 1], [2, ALL, ALL], [2, 4, 4]],
    [10, [400, 1], [ALL, ALL], [10, 0]],
    [10, [400, 1], [3, ALL], [3, 7]],
    [100, [1, 1], [5, 7], [5, 7]],
  ])("%i cpus at weights %j, wanting %j, go %j", (cpus, weights, wants, split) => {
    const world = new World([node("n1", cpus)]);
    for (const [at, weight] of weights.entries()) {
      world.submit(`job${at}`, wants[at]!, { class: aClass({ name: `class${at}`, weight }) });
    }
    world.settle();
    expect(world.split()).toEqual(split);
  });

  it("divides among classes, then a class's users, then a user's jobs", () => {
    const world = new World([node("n1", 100)]);
    const heavy = aClass({ name: "heavy", weight: 300 });
    world.submit("a1", ALL, { user: "ada", class: heavy });
    world.submit("a2", ALL, { user: "ada", class: heavy });
    world.submit("bob", ALL, { class: heavy });
    world.submit("cy", ALL);
    world.settle();
    expect(world.split()).toEqual([19, 19, 37, 25]);
  });
});

describe("the fair-share order", () => {
  it("equalises each user's dominant resource", () => {
    const world = new World([node("n1", 9)]);
    world.submit("ada", ALL, { cpus: 1, memoryMiB: 4096 });
    world.submit("bob", ALL, { cpus: 3, memoryMiB: 1024 });
    world.settle();
    expect(world.split()).toEqual([3, 2]);
  });

  it("gives a later tier only what is left", () => {
    const world = new World();
    world.submit("late", ALL, { class: aClass({ name: "late", tier: 20, weight: 1e6 }) });
    world.submit("early", 6);
    world.settle();
    expect(world.split()).toEqual([2, 6]);
  });

  it("lets priority order one user's jobs, and nobody else's", () => {
    const world = new World();
    world.submit("low", ALL, { user: "ada", priority: 10 });
    world.submit("high", ALL, { user: "ada", priority: 90 });
    world.submit("bob", ALL, { priority: 1 });
    world.settle();
    expect(world.split()).toEqual([0, 4, 4]);
  });

  it("serves a FIXED_SHARE class oldest job first", () => {
    const world = new World();
    world.submit("ada", 6, { class: fixed });
    world.submit("bob", 6, { class: fixed });
    world.settle();
    expect(world.split()).toEqual([6, 2]);
  });

  it.each([
    ["ready", 5, 0],
    ["on its way", 0, 1],
  ])("keeps a freed slot for a user whose task is only %s", (_, ready, open) => {
    const world = new World();
    world.occupy("n1", "ada", Array(7).fill(1));
    const [next] = world.queue("ada", 3);
    Object.assign(world.submit("bob", 0), { ready, open });
    expect(world.booked()).toEqual([]);
    expect(world.why(next!)?.code).toBe("share");
  });

  it("keeps no slot for a task that could not use it", () => {
    const world = new World();
    world.occupy("n1", "ada", Array(7).fill(1));
    world.queue("ada", 1);
    world.submit("bob", 5, { cpus: 2 });
    world.submit("cy", 5, { nodeTags: ["avx512"] });
    expect(world.booked()).toEqual(["n1"]);
  });

  it("puts age before share and priority after a day", () => {
    const world = new World([node("n1", 1)]);
    const [old] = world.queue("old", 1, { class: aClass({ name: "light", weight: 1 }) });
    world.queue("new", 1);
    expect(world.plan().bookings[0]?.attempt).not.toBe(old);
    old!.since -= 86_400 * SECOND;
    expect(world.plan().bookings[0]?.attempt).toBe(old);
  });

  it("does not let a job that is being served jump the queue by age", () => {
    const world = new World();
    world.occupy("n1", "ada", Array(7).fill(200_000));
    world.queue("ada", 8, {}, { since: world.now - 200_000 * SECOND });
    world.queue("bob", 1);
    expect(world.plan().bookings.map(({ attempt }) => attempt.job)).toEqual(["bob"]);
  });
});

describe("fair shares", () => {
  it("shows each share beside its due, passing on what quotas and demand leave", () => {
    const world = new World([node("n1", 16)], {
      users: [{ name: "cy", quota: { cpus: 2 }, allotmentMiB: 0 }],
    });
    world.occupy("n1", "ada", Array(12).fill(1));
    world.submit("ada", ALL);
    world.submit("bob", ALL, { maxRunning: 4 });
    world.submit("cy", ALL);
    world.occupy("n1", "dee", [1, 1], { class: fixed });

    expect(fairShares(world)).toMatchObject([
      { name: "fixed", share: 2 / 16, due: 2 / 16, running: 2, waiting: 0 },
      {
        name: "normal",
        share: 12 / 16,
        due: 14 / 16,
        users: [
          { name: "ada", share: 12 / 16, due: 8 / 16, held: { cpus: 12 }, running: 12, waiting: ALL },
          { name: "bob", share: 0, due: 4 / 16 },
          { name: "cy", share: 0, due: 2 / 16 },
        ],
      },
    ]);
  });

  it("makes no more due than an allotment allows", () => {
    const world = new World([node("n1", 8)], { users: [{ name: "*", quota: {}, allotmentMiB: 1024 }] });
    world.submit("ada", ALL, { class: fixed, memoryMiB: 512 });
    world.submit("bob", ALL);
    expect(fairShares(world).map(({ due }) => due)).toEqual([expect.closeTo(2 / 8), expect.closeTo(6 / 8)]);
  });

  it.each([
    ["an earlier tier", { class: fixed }, { tier: 10, tierAhead: 5 }],
    ["a higher priority", { user: "ada", priority: 90 }, { priority: 50, priorityAhead: 90 }],
  ])("names %s that a task waits behind", (_, work, numbers) => {
    const world = new World([node("n1", 1)]);
    world.occupy("n1", "first", [1], work);
    world.queue("first", 1, work);
    const [behind] = world.queue("ada", 1);
    expect(world.why(behind!)?.numbers).toMatchObject(numbers);
  });

  it("gives numbers when there is no node", () => {
    const world = new World([]);
    world.submit("ada", 3);
    expect(fairShares(world)).toMatchObject([{ share: 0, due: 0, waiting: 3 }]);
  });
});

it("gives out no share of a draining node, and counts waiting tasks alike by cluster and by class", () => {
  const world = new World([node("n1", 4), node("n2", 4, { state: "draining" })]);
  world.submit("ada", 100);
  world.settle();
  expect(fairShares(world)).toMatchObject([{ share: 1, due: 1, running: 4, waiting: 96 }]);
  expect(waitingByCluster(world)).toEqual(new Map([["local", 96]]));
});
