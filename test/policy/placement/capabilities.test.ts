import { expect, it } from "vitest";
import { CAPABILITIES } from "../../../lib/model/agent-protocol.js";
import {
  capabilityTags,
  neededCapabilities,
  requiredTags,
} from "../../../lib/policy/placement/capabilities.js";
import { findCandidates } from "../../../lib/policy/placement/criteria.js";
import { loadsOf } from "../../../lib/policy/placement/node-state.js";
import { aClass, aCluster, aConfig, aGroup, aSize } from "../../support/builders.js";
import { node, World } from "../dispatch/world.js";

const graceful = aGroup({ graceSeconds: 60 });
const current = { tags: capabilityTags(CAPABILITIES) };

it("needs a capability only for a key that the group sets", () => {
  expect([aGroup(), graceful].map(neededCapabilities)).toEqual([[], ["grace-period"]]);
});

it("books a task only on an agent that has what it needs, and other tasks anywhere", () => {
  const world = new World([node("new", 1, current), node("old", 8)]);
  world.queue("ada", 2, { nodeTags: requiredTags(graceful) });
  expect(world.booked()).toEqual(["new"]);
  world.settle();
  world.queue("bob", 1, { nodeTags: requiredTags(aGroup()) });
  expect(world.booked()).toEqual(["old"]);
});

it("says when older agents are the obstacle", () => {
  const group = { ...graceful, placement: { criteria: [], nodeTags: ["ssd"] } };
  const world = new World([node("old", 8, { tags: ["ssd"] }), node("new", 8, current)]);
  const [task] = world.queue("ada", 1, { nodeTags: requiredTags(group) });
  expect(world.why(task)).toMatchObject({
    code: "no-nodes",
    numbers: { outdated: 1, untagged: 1 },
    message: expect.stringContaining("1 with an older agent that lacks grace-period, 1 without ssd."),
    remedy: expect.stringContaining("Upgrade"),
  });
});

it("prefers a cluster that has a capable agent or is a platform, and otherwise lets the task wait", () => {
  const fargate = aCluster({
    name: "cloud",
    backend: { type: "fargate", spot: false, maxCpus: 8, image: "i" },
  });
  const config = aConfig({ clusters: [aCluster({ name: "a" }), aCluster({ name: "b" })] });
  const candidates = (nodes, within = config) =>
    findCandidates({ group: graceful, class: aClass(), size: aSize() }, within, nodes).clusters.map(
      ({ name }) => name,
    );
  const old = node("n1", 8, { cluster: "a" });
  expect(candidates([old, node("n2", 8, { cluster: "b", ...current })])).toEqual(["b"]);
  expect(candidates([old, node("n2", 8, { cluster: "b" })])).toEqual(["a", "b"]);

  const mixed = aConfig({ clusters: [aCluster({ name: "a" }), fargate] });
  expect(candidates([old, ...loadsOf(mixed, [], [], 0)], mixed)).toEqual(["cloud"]);
});
