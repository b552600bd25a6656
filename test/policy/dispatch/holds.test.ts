import { describe, expect, it } from "vitest";
import { aClass } from "../../support/builders.js";
import { node, SECOND, World } from "./world.js";

const ENDLESS = 100_000;

/** Fills the nodes with one-second tasks that never end together. */
function busy(world: World, work = {}) {
  for (const { name } of world.nodes) {
    const ages = Array.from({ length: 8 }, (_, at) => at / 10);
    world.occupy(name, "small", ages, { seconds: 1, ...work });
  }
  world.submit("small", ENDLESS, { seconds: 1, ...work });
}

describe("a big task behind an endless supply of small ones", () => {
  it.each([
    ["in the same job", 1, "small", {}],
    ["in another job of the same user", 1, "big", { user: "small" }],
    ["of another user", 1, "big", {}],
    ["in a much lighter class", 1, "big", { class: aClass({ name: "light", weight: 1 }) }],
    ["on one of three nodes", 3, "big", {}],
  ])("starts within 15 s %s", (_, nodes, job, work) => {
    const world = new World(Array.from({ length: nodes }, (_, at) => node(`n${at}`, 8)));
    busy(world);
    const big = world.submit(job, 1, { cpus: 8, seconds: 1, ...work });
    world.run(15);
    expect(big.succeeded).toBe(1);
  });

  it("starts while its user's other tasks keep the user at a full share", () => {
    const world = new World([node("n1", 8), node("n2", 8), node("n3", 8)]);
    busy(world);
    world.submit("ada", ENDLESS, { seconds: 1.3 });
    world.run(3);
    const big = world.submit("ada", 1, { cpus: 8, seconds: 1 });
    world.run(15);
    expect(big.succeeded).toBe(1);
  });

  it("starts when the small ones fill its user's quota rather than the node", () => {
    const world = new World([node("n1", 32)], {
      users: [{ name: "*", quota: { cpus: 8 }, allotmentMiB: 0 }],
    });
    busy(world);
    const big = world.submit("small", 1, { cpus: 8, seconds: 1 });
    world.run(15);
    expect(big.succeeded).toBe(1);
  });
});

describe("holding capacity", () => {
  const waited = (world: World) => ({ since: world.now - 60 * SECOND });

  it("idles nothing before the big task has waited", () => {
    const world = new World();
    world.occupy("n1", "ada", [0], { cpus: 4, timeSeconds: 100 });
    world.queue("big", 1, { cpus: 8 });
    world.queue("cy", 1);
    expect(world.booked()).toEqual(["n1"]);
    expect(world.plan().reconsiderAt).toBeUndefined();
  });

  it("asks for another plan when a task that a hold keeps out will have waited too", () => {
    const world = new World();
    world.occupy("n1", "ada", [0], { cpus: 4, timeSeconds: 100 });
    world.queue("big", 1, { cpus: 8 }, waited(world));
    world.queue("cy", 1);
    expect(world.plan()).toMatchObject({ bookings: [], reconsiderAt: world.now + 10 * SECOND });
  });

  it.each([
    [70, true],
    [71, false],
    [undefined, false],
  ])("with capacity due in 70 s, a task limited to %s s fills in: %s", (timeSeconds, fills) => {
    const world = new World();
    world.occupy("n1", "ada", [30], { cpus: 4, timeSeconds: 100 });
    world.queue("big", 1, { cpus: 8 }, waited(world));
    const [small] = world.queue("cy", 1, { timeSeconds });
    expect(world.why(small!)?.code).toBe(fills ? undefined : "held");
  });

  it("lets tasks with no limit use what the big one will not need", () => {
    const world = new World();
    world.occupy("n1", "ada", [30], { cpus: 4, timeSeconds: 100 });
    world.queue("big", 1, { cpus: 6 }, waited(world));
    world.queue("cy", 4);
    expect(world.booked()).toHaveLength(2);
  });

  it("lets nothing fill in behind an attempt that may end at any moment", () => {
    const world = new World();
    world.occupy("n1", "ada", [30], { cpus: 4 });
    world.queue("big", 1, { cpus: 8 }, waited(world));
    world.queue("cy", 1, { timeSeconds: 1 });
    expect(world.booked()).toEqual([]);
  });

  it("does not idle a node behind an unlimited attempt that has outlasted the wait", () => {
    const world = new World();
    world.occupy("n1", "service", [3600]);
    world.queue("big", 1, { cpus: 8 }, waited(world));
    world.queue("cy", 7);
    expect(world.booked()).toHaveLength(7);
  });

  it("holds only the node on which the task is sure to start first", () => {
    const world = new World([node("n1", 8), node("n2", 8)]);
    world.occupy("n1", "ada", [0], { timeSeconds: 900 });
    world.occupy("n2", "ada", [0], { cpus: 4, timeSeconds: 100 });
    world.queue("big", 1, { cpus: 8 }, waited(world));
    world.queue("cy", 9);
    expect(world.booked()).toEqual(Array(7).fill("n1"));
  });
});
