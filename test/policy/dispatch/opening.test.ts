import { describe, expect, it } from "vitest";
import { tasksToOpen } from "../../../lib/policy/dispatch/opening.js";
import { whyNotOpen } from "../../../lib/policy/dispatch/reasons.js";
import { node, World } from "./world.js";

const opened = (world: World) => tasksToOpen(world, world.plan());
const whyReady = (world: World, job: string) => whyNotOpen(world, world.plan(), job)(0);

describe("opening tasks", () => {
  it("opens what fits of 100,000, and as many again", () => {
    const world = new World();
    const group = world.submit("ada", 100_000);
    expect(opened(world)).toEqual([{ job: "ada", group: 0, count: 16 }]);
    world.settle();
    expect(group.open).toBe(16);
  });

  it("opens nothing more while tasks are on their way", () => {
    const world = new World();
    world.submit("ada", 1000).open = 16;
    expect(opened(world)).toEqual([]);
  });

  it("opens at most 200 in a plan, shared fairly", () => {
    const world = new World([node("n1", 5000)]);
    world.submit("ada", 100_000);
    world.submit("bob", 100_000);
    expect(opened(world).map(({ count }) => count)).toEqual([100, 100]);
  });

  it("opens few of 5,000 one-task groups", () => {
    const world = new World();
    for (let group = 0; group < 5000; group++) world.submit("ada", 1);
    world.settle();
    expect([world.running().length, world.waiting.length]).toEqual([8, 16]);
  });

  it("does not let groups that have no node keep another from being seen", () => {
    const world = new World();
    world.occupy("n1", "bob", [1], { cpus: 8 });
    for (let group = 0; group < 50; group++) world.submit("ada", 1, { nodeTags: ["absent"] });
    world.settle();
    const other = world.submit("ada", 1);
    world.settle();
    expect(other.open).toBe(1);
  });

  it("opens a task of every job, though none has free capacity", () => {
    const world = new World([]);
    for (let job = 0; job < 150; job++) world.submit(`job${job}`, 100);
    expect(opened(world)).toHaveLength(150);
  });
});

describe("why ready tasks wait", () => {
  it("is nothing, when there is free capacity", () => {
    const world = new World();
    world.submit("ada", 3);
    expect(whyReady(world, "ada").code).toBe("starting");
  });

  it("names a cluster that has never had a node", () => {
    const world = new World([]);
    world.submit("ada", 3);
    expect(whyReady(world, "ada")).toMatchObject({ code: "no-nodes", message: "No node has joined local." });
  });

  it("says that no cluster will do", () => {
    const world = new World();
    world.submit("ada", 3, { clusters: [] });
    expect(whyReady(world, "ada").code).toBe("no-cluster");
  });

  it("gives the nearest node's free capacity", () => {
    const world = new World([node("n1", 8), node("n2", 8)]);
    world.occupy("n1", "ada", [1], { cpus: 7 });
    world.occupy("n2", "ada", [1], { cpus: 5 });
    world.submit("bob", 3, { cpus: 4 });
    expect(whyReady(world, "bob")).toMatchObject({
      code: "no-room",
      numbers: { cpus: 4, freeCpus: 3, nodes: 2 },
      message:
        "It needs 4 cpus, 512 MiB. Of 2 nodes that could run it, n2 is nearest, with 3 cpus, 15.5 GiB free.",
    });
  });

  it("gives the share of a user who has their due", () => {
    const world = new World();
    world.occupy("n1", "ada", Array(6).fill(1));
    world.occupy("n1", "bob", [1, 1]);
    const { group } = world.submit("ada", 100);
    world.submit("bob", 100);
    expect(whyNotOpen(world, world.plan(), "ada")(group)).toMatchObject({
      code: "share",
      numbers: { share: 0.75, due: 0.5 },
    });
  });

  it("says that the only node has been set aside", () => {
    const world = new World([node("n1", 8, { state: "set-aside" })]);
    world.submit("ada", 9);
    world.settle();
    expect(whyReady(world, "ada").code).toBe("set-aside");
  });
});
