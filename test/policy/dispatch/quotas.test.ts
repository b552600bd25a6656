import { describe, expect, it } from "vitest";
import { whyNotOpen } from "../../../lib/policy/dispatch/reasons.js";
import { aClass } from "../../support/builders.js";
import { fixed, node, World } from "./world.js";

const everyone = (quota = {}, allotmentMiB = 65_536) => ({ users: [{ name: "*", quota, allotmentMiB }] });

describe("quotas and allotments", () => {
  it.each([{ cpus: 3 }, { memoryMiB: 1536 }, { tasks: 3 }])("hold each user to %j", (quota) => {
    const world = new World(undefined, everyone(quota));
    world.submit("ada", 100);
    world.submit("bob", 100);
    world.settle();
    expect(world.split()).toEqual([3, 3]);
  });

  it("hold a class's users together, and give the numbers", () => {
    const world = new World();
    const capped = aClass({ quota: { cpus: 4 } });
    world.submit("ada", 100, { class: capped });
    world.submit("bob", 100, { class: capped });
    world.settle();
    expect(world.split()).toEqual([2, 2]);
    expect(world.why(world.waiting[0]!)).toMatchObject({
      code: "quota",
      numbers: { limit: 4, held: 4, requested: 1 },
      message: "Class normal holds 4 cpus of a quota of 4 cpus; it needs 1 cpu.",
    });
  });

  it("are not blamed while the nodes are full and the user holds nothing", () => {
    const world = new World([node("n1", 4)], {
      users: [{ name: "ada", quota: { cpus: 3 }, allotmentMiB: 65_536 }, ...everyone().users],
    });
    world.occupy("n1", "bob", [1, 1, 1, 1]);
    const waiting = world.queue("ada", 3, { cpus: 2 }, { since: 0 });
    expect(waiting.map((attempt) => world.why(attempt)?.code)).toEqual(["no-room", "no-room", "no-room"]);
  });

  it("let other tasks past one that is bigger than the whole quota", () => {
    const world = new World(undefined, everyone({ cpus: 3 }));
    const [big] = world.queue("ada", 1, { cpus: 4 }, { since: 0 });
    world.queue("ada", 3);
    expect(world.booked()).toHaveLength(3);
    expect(world.why(big!)?.remedy).toMatch(/only if it asks for less/);
  });

  it("count against an allotment only what cannot be preempted", () => {
    const world = new World(undefined, everyone({}, 1024));
    world.submit("fixed", 5, { user: "ada", class: fixed });
    world.submit("fair", 5, { user: "ada" });
    world.settle();
    expect(world.split()).toEqual([2, 5]);
    expect(world.why(world.waiting[0]!)).toMatchObject({
      code: "allotment",
      numbers: { limit: 1024, held: 1024 },
    });
  });
});

describe("a group's cap", () => {
  const rounds = (work: object) => {
    const world = new World([node("n1", 25)]);
    world.submit("ada", 1000, work);
    return Array.from({ length: 6 }, () => {
      world.settle();
      return world.running().map(({ id }) => world.succeed(id)).length;
    });
  };

  it.each([
    [{ maxRunning: 3 }, [3, 3, 3, 3, 3, 3]],
    [{ class: aClass({ initializationCap: 2 }) }, [2, 25, 25, 25, 25, 25]],
    [{ class: aClass({ initializationCap: 1, expandByDoubling: true }) }, [1, 2, 4, 8, 16, 25]],
    [{ class: aClass({ expandByDoubling: true }), maxRunning: 5 }, [1, 2, 4, 5, 5, 5]],
  ])("grows as set (%#)", (work, sizes) => {
    expect(rounds(work)).toEqual(sizes);
  });

  it("holds for attempts that are already waiting", () => {
    const world = new World();
    world.queue("ada", 5, { maxRunning: 2 });
    expect(world.booked()).toHaveLength(2);
  });

  it("is the reason given for the tasks that are not opened", () => {
    const world = new World();
    world.submit("ada", 9, { class: aClass({ initializationCap: 2 }) });
    world.settle();
    expect(whyNotOpen(world, world.plan(), "ada")(0)).toMatchObject({
      code: "initialization-cap",
      numbers: { limit: 2, succeeded: 0 },
    });
  });
});
