import { describe, expect, it } from "vitest";
import { whyWaiting } from "../../../lib/policy/dispatch/reasons.js";
import { platformCapacity } from "../../../lib/policy/placement/shapes.js";
import { aCluster, aNode } from "../../support/builders.js";
import { node, World } from "./world.js";

describe("passes", () => {
  it.each([
    [1, 4],
    [2, 4],
    [3, 3],
    [16, 1],
  ])("Plow's first row: a pass of %i-cpu tasks over 32 cpus books %i", (cpus, booked) => {
    const world = new World([node("n1", 32)]);
    world.queue("ada", 40, { cpus });
    const plan = world.plan();
    expect(plan.bookings).toHaveLength(Math.floor(32 / cpus));
    // The pass ends where the bookings move on to a second node.
    world.nodes.push(node("n2", 32));
    expect(world.booked().indexOf("n2")).toBe(booked);
  });

  it("Plow's second row: 3,072 MiB tasks on 4,096 MiB book one", () => {
    const world = new World([aNode({ capacity: { cpus: 8, memoryMiB: 4096, gpus: 0, diskMiB: 0 } })]);
    world.queue("ada", 5, { memoryMiB: 3072 });
    expect(world.booked()).toHaveLength(1);
  });

  it("ends when the node has no idle cpu", () => {
    const world = new World([node("n1", 0.3)]);
    world.queue("ada", 5, { cpus: 0.1, memoryMiB: 1 });
    expect(world.booked()).toHaveLength(3);
  });

  it("passes over every node before any has a second pass", () => {
    const world = new World([node("n1", 16), node("n2", 16)]);
    world.queue("ada", 9);
    expect(world.booked().join(" ")).toBe("n1 n1 n1 n1 n2 n2 n2 n2 n1");
  });

  it("leaves a node after five lost bookings, and comes back to it", () => {
    const world = new World([node("n1", 1), node("n2", 1)]);
    world.queue("ada", 2);
    expect(world.plan(new Map([["n1", 4]])).bookings).toHaveLength(2);
    const plan = world.plan(new Map([["n1", 5]]));
    expect(plan.bookings.map(({ node }) => node.name)).toEqual(["n2"]);
    expect(plan.reconsiderAt).toBe(world.now + 1000);
  });

  it("books a Fargate cluster in one pass, at the shape that it will run", () => {
    const backend = { type: "fargate", spot: false, maxCpus: 20, image: "debian:13" } as const;
    const cloud = aCluster({ name: "cloud", backend });
    const pool = aNode({ name: "cloud", cluster: "cloud", isPlatform: true, ...platformCapacity(cloud) });
    const world = new World([pool], { clusters: [cloud] });
    world.queue("ada", 30, { memoryMiB: 16_384, clusters: ["cloud"] });
    const plan = world.plan(new Map([["cloud", 9]]));
    expect(plan.bookings).toHaveLength(10);
    expect(plan.bookings[0]?.size).toMatchObject({ cpus: 2, memoryMiB: 16_384 });
  });

  it("changes nothing in the snapshot, so a dry run is the plan left undone", () => {
    const world = new World();
    world.occupy("n1", "ada", [5, 5]);
    world.queue("bob", 9);
    const before = JSON.stringify(world);
    expect(whyWaiting(world, world.plan()).size).toBe(3);
    expect(JSON.stringify(world)).toBe(before);
  });
});

describe("the choice of node", () => {
  it("tries clusters in order", () => {
    const world = new World([node("n1", 8), node("s1", 2, { cluster: "spot" })]);
    world.queue("ada", 3, { clusters: ["spot", "local"] });
    expect(world.booked()).toEqual(["s1", "s1", "n1"]);
  });

  it.each([
    ["GPUs", { gpus: 1 }],
    ["disk", { diskMiB: 400 }],
  ])("books %s like cpus", (_, size) => {
    const world = new World([aNode({ capacity: { cpus: 8, memoryMiB: 8192, gpus: 2, diskMiB: 1000 } })]);
    world.queue("ada", 8, size);
    expect(world.booked()).toHaveLength(2);
  });

  it("leaves a GPU node for last", () => {
    const capacity = { cpus: 2, memoryMiB: 4096, gpus: 2, diskMiB: 0 };
    const world = new World([aNode({ name: "gpu", capacity }), node("n1", 8)]);
    world.queue("ada", 1);
    expect(world.booked()).toEqual(["n1"]);
  });

  it("needs every tag, and counts the nodes that fall short", () => {
    const world = new World([node("n1", 8, { tags: ["a"] }), node("n2", 1, { tags: ["a", "b"] })]);
    world.queue("ada", 2, { nodeTags: ["a", "b"] });
    const [big] = world.queue("ada", 1, { nodeTags: ["b"], cpus: 2 });
    expect(world.booked()).toEqual(["n2"]);
    expect(world.why(big!)).toMatchObject({ code: "no-nodes", numbers: { tooSmall: 1, untagged: 1 } });
  });

  it("waits for a busy node rather than use one that it avoids, unless there is no other", () => {
    const world = new World([node("n1", 1), node("n2", 1)]);
    world.occupy("n2", "bob", [1]);
    const [retry] = world.queue("ada", 1, {}, { avoid: ["n1"] });
    expect(world.booked()).toEqual([]);
    expect(world.why(retry!)?.message).toContain("It keeps off n1");
    world.nodes[1]!.state = "draining";
    expect(world.booked()).toEqual(["n1"]);
  });

  it.each([
    ["draining", "up", ["n2", "n2"]],
    ["down", "down", []],
    ["set-aside", "up", ["n2", "n2"]],
    ["set-aside", "down", ["n1"]],
    ["probing", "up", ["n1", "n2", "n2"]],
  ] as const)("with nodes %s and %s, books %j", (first, second, booked) => {
    const world = new World([node("n1", 2, { state: first }), node("n2", 2, { state: second })]);
    world.queue("ada", 5);
    expect(world.booked()).toEqual(booked);
  });

  it.each([
    [true, ["n2", "n1"]],
    [false, ["n1", "n1"]],
  ])(
    "probes a node while others have free capacity, if a failure would be retried (%s)",
    (mayProbe, booked) => {
      const world = new World([node("n1", 2), node("n2", 4, { state: "probing" })]);
      world.queue("ada", 2, {}, { mayProbe });
      expect(world.booked()).toEqual(booked);
    },
  );

  it("lets an attempt of an unknown job hold its capacity", () => {
    const world = new World();
    world.occupy("n1", "gone", [1], { cpus: 7 });
    world.jobs = [];
    world.queue("ada", 3);
    expect(world.booked()).toEqual(["n1"]);
  });
});

describe("speculative copies", () => {
  const copy = { speculative: true, since: 0 };

  it("take only what no other task wants, even one that does not fit yet", () => {
    const world = new World();
    world.occupy("n1", "bob", [1], { cpus: 4 });
    const [attempt] = world.queue("ada", 1, {}, copy);
    expect(world.booked()).toEqual(["n1"]);
    world.submit("bob", 1, { cpus: 8 });
    expect(world.booked()).toEqual([]);
    expect(world.why(attempt!)?.code).toBe("spare-capacity");
  });

  it("use a node that the waiting tasks cannot", () => {
    const world = new World([node("n1", 1), node("n2", 1, { tags: ["fast"] })]);
    world.submit("bob", 9, { nodeTags: ["fast"] });
    world.queue("ada", 1, {}, copy);
    expect(world.booked()).toEqual(["n1"]);
  });

  it("count toward maxRunning", () => {
    const world = new World();
    const [first] = world.occupy("n1", "ada", [1], { maxRunning: 1 });
    const attempt = { ...first!, ...copy, id: "copy", clusters: ["local"], nodeTags: [], avoid: [] };
    world.waiting.push(attempt);
    expect(world.why(attempt)?.code).toBe("max-running");
  });
});
