import { describe, expect, it } from "vitest";
import { atRandom, loadOf, mostFree } from "../../../lib/policy/placement/selection.js";
import { aCluster, aNode, aSize, summarized } from "../../support/builders.js";

const [a, b] = [aCluster({ name: "a" }), aCluster({ name: "b" })];
const holding = (size = {}) => [
  {
    id: "x",
    job: "j",
    group: 0,
    index: 0,
    size: aSize(size),
    speculative: false,
    bookedAt: 0,
    stopping: false,
  },
];

describe("loadOf", () => {
  it("counts free capacity node by node, in the scarcest dimension", () => {
    const nodes = [
      aNode({ cluster: "a", running: holding({ cpus: 5 }) }),
      aNode({ cluster: "a", running: holding({ memoryMiB: 16_000 }) }),
    ];
    expect(loadOf(a, aSize({ cpus: 2 }), summarized(nodes))).toMatchObject({
      nodes: 2,
      running: 2,
      free: { cpus: 10 },
      room: 1,
    });
  });

  it("leaves out nodes that are draining, down or reserved", () => {
    const nodes = [
      aNode({ cluster: "a", state: "draining" }),
      aNode({ cluster: "a", state: "down" }),
      aNode({ cluster: "a", reservation: { user: "bob", class: "reserve" } }),
    ];
    expect(loadOf(a, aSize(), summarized(nodes))).toMatchObject({ nodes: 0, room: 0 });
  });

  it("counts fractions of a cpu exactly", () => {
    const nodes = [aNode({ cluster: "a", running: holding({ cpus: 7.7 }) })];
    expect(loadOf(a, aSize({ cpus: 0.1 }), summarized(nodes)).room).toBe(3);
  });

  it("counts a platform's free capacity in the shape that it would give", () => {
    const cloud = aCluster({ backend: { type: "fargate", spot: false, maxCpus: 16, image: "i" } });
    expect(loadOf(cloud, aSize({ cpus: 3 }), []).room).toBe(4);
  });
});

describe("the built-in selectors", () => {
  it("most-free picks the cluster that could start the most such attempts", () => {
    const nodes = [aNode({ cluster: "a", running: holding({ cpus: 3 }) }), aNode({ cluster: "b" })];
    expect(mostFree([a, b], aSize(), summarized(nodes))).toEqual({
      cluster: "b",
      rationale: "the most free of 2 candidates, with room for 8 such attempts",
    });
  });

  it("most-free prefers a full cluster to one with no nodes", () => {
    expect(
      mostFree([a, b], aSize(), summarized([aNode({ cluster: "b", running: holding({ cpus: 8 }) })])).cluster,
    ).toBe("b");
  });

  it("random gives each candidate an equal part of the range", () => {
    expect([0, 0.49, 0.5, 0.99].map((draw) => atRandom([a, b], () => draw).cluster).join("")).toBe("aabb");
  });
});
