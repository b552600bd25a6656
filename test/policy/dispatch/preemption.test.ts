import { describe, expect, it } from "vitest";
import { aClass } from "../../support/builders.js";
import { fixed, node, preempting, SECOND, World } from "./world.js";

const EIGHT = [80, 10, 70, 20, 60, 30, 50, 40];
const victims = (world: World) => world.plan().preemptions.map(({ victim }) => victim);

describe("preemption", () => {
  it.each([100, 1e7, 1e-7])("at weights of %d, 8:0 settles at 4:4 in four preemptions", (weight) => {
    const world = new World(undefined, preempting());
    world.occupy("n1", "ada", EIGHT, { class: aClass({ name: "a", weight }) });
    world.submit("ada", 1000);
    world.submit("bob", 1000, { class: aClass({ name: "b", weight }) });
    world.run(15);
    expect([world.split(), world.preemptions]).toEqual([[4, 4], 4]);
  });

  it("takes the least advanced attempts of the user who is over their share", () => {
    const world = new World(undefined, preempting());
    const started = world.occupy("n1", "ada", EIGHT);
    world.submit("bob", 1000);
    world.settle();
    expect(
      started.filter(({ stopping }) => stopping).map(({ startedAt }) => (world.now - startedAt) / SECOND),
    ).toEqual([10, 20, 30, 40]);
    expect(world.split()).toEqual([4, 4]);
  });

  it("a later tier gives way once, and does not take the capacity back", () => {
    const world = new World([node("n1", 300)], preempting());
    const work = { cpus: 50, class: aClass({ name: "a" }) };
    world.occupy("n1", "a", [9, 9, 9, 9, 9], work);
    world.occupy("n1", "c", [9], { cpus: 50, class: aClass({ name: "c", tier: 20 }) });
    world.submit("a", 1, work);
    world.run(15);
    expect([world.split(), world.preemptions]).toEqual([[6, 0], 1]);
  });

  it("gives the capacity to the task that it was made for, whoever has come since", () => {
    const world = new World(undefined, preempting());
    world.occupy("n1", "ada", EIGHT);
    const [claimant] = world.queue("bob", 1, { cpus: 2 });
    world.step();
    expect(world.why(claimant!)?.code).toBe("preempting");
    expect(victims(world)).toEqual([]);

    world.step();
    world.queue("urgent", 2, { class: fixed });
    expect(world.plan().bookings.map(({ attempt }) => attempt)).toEqual([claimant]);
  });

  it("keeps the capacity of a victim that has exited while another is still stopping", () => {
    const world = new World(undefined, preempting());
    world.occupy("n1", "ada", EIGHT);
    world.queue("bob", 1, { cpus: 2 });
    world.step();
    world.succeed(world.running().find(({ stopping }) => stopping)!.id);
    world.queue("ada", 1);
    expect(world.plan()).toMatchObject({ bookings: [], preemptions: [] });
  });

  it("takes one victim where one will do", () => {
    const world = new World([node("n1", 4), node("n2", 4)], preempting());
    world.occupy("n1", "ada", [1, 1, 1, 1]);
    world.occupy("n2", "ada", [1, 1]);
    const large = world.occupy("n2", "ada", [500], { cpus: 2 });
    world.queue("bob", 1, { cpus: 2 });
    expect(victims(world)).toEqual(large);
  });

  it("takes from the richest user, so that no second round is needed", () => {
    const world = new World(undefined, preempting());
    world.occupy("n1", "ada", [9, 9, 9, 9, 9, 9]);
    world.occupy("n1", "bob", [1, 1]);
    world.queue("cy", 1);
    expect(victims(world)).toMatchObject([{ job: "ada" }]);
  });

  it("waits for minRuntime, and says until when", () => {
    const world = new World(undefined, preempting(85));
    world.occupy("n1", "ada", EIGHT);
    world.queue("bob", 1);
    expect(world.plan()).toMatchObject({ preemptions: [], reconsiderAt: world.now + 5 * SECOND });
    world.now += 5 * SECOND;
    expect(victims(world)).toHaveLength(1);
  });

  it("takes a copy first, even from a user under their share", () => {
    const world = new World(undefined, preempting());
    world.occupy("n1", "ada", [1, 1, 1, 1, 1, 1, 1]);
    const copy = world.occupy("n1", "bob", [99], {}, { speculative: true });
    world.queue("cy", 1);
    expect(victims(world)).toEqual(copy);
  });

  it.each([
    ["it is off", {}, {}, {}, {}],
    ["the class is FIXED_SHARE", preempting(), { class: fixed }, {}, {}],
    ["the claimant is a copy", preempting(), {}, {}, { speculative: true }],
    ["the claimant is of a later tier", preempting(), {}, { class: aClass({ name: "late", tier: 20 }) }, {}],
    ["the claimant would end up the richer", preempting(), {}, { cpus: 5 }, {}],
    ["the jobs are one user's, at one priority", preempting(), {}, { user: "ada" }, {}],
  ])("takes nothing when %s", (_, config, held, wanted, attempt) => {
    const world = new World(undefined, config);
    world.occupy("n1", "ada", EIGHT, held);
    world.queue("bob", 1, wanted, attempt);
    expect(victims(world)).toEqual([]);
  });

  it("lets a user's higher priority displace their lower", () => {
    const world = new World(undefined, preempting());
    world.occupy("n1", "ada", EIGHT);
    world.submit("urgent", 3, { user: "ada", priority: 90 });
    world.settle();
    expect(world.split()).toEqual([5, 3]);
  });

  it("stops at the claimant's quota", () => {
    const users = [{ name: "bob", quota: { tasks: 2 }, allotmentMiB: 0 }];
    const world = new World(undefined, { ...preempting(), users });
    world.occupy("n1", "ada", EIGHT);
    world.queue("bob", 8);
    world.settle();
    expect([world.split(), world.preemptions]).toEqual([[6, 2], 2]);
  });
});
