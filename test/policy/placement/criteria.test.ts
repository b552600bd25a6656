import { describe, expect, it } from "vitest";
import type { Cluster } from "../../../lib/model/config.js";
import type { Criterion } from "../../../lib/model/job.js";
import type { NodeLoad } from "../../../lib/model/load.js";
import {
  findCandidates,
  interruptedTooOften,
  largestSizes,
  type PlacementInput,
} from "../../../lib/policy/placement/criteria.js";
import { aClass, aCluster, aConfig, aGroup, aNode, anAttempt, aSize } from "../../support/builders.js";

const placed = (criteria: Criterion[], rest = {}) =>
  aGroup({ placement: { criteria, nodeTags: [], ...rest } });
const aNeed = (overrides: Partial<PlacementInput> = {}): PlacementInput => ({
  group: aGroup(),
  class: aClass(),
  size: aSize(),
  ...overrides,
});
const names = (need: Partial<PlacementInput>, clusters: Cluster[], nodes: NodeLoad[] = [], config = {}) =>
  findCandidates(aNeed(need), aConfig({ clusters, ...config }), nodes).clusters.map(({ name }) => name);

const [a, b, c] = [aCluster({ name: "a" }), aCluster({ name: "b" }), aCluster({ name: "c" })];
const cloud = aCluster({ name: "cloud", backend: { type: "fargate", spot: true, maxCpus: 64, image: "i" } });
const aThenB = placed([{ name: "a" }, { name: "b" }]);

describe("matching", () => {
  const clusters = [
    aCluster({ name: "K1", id: "first", version: "1.0", tags: ["t"] }),
    aCluster({ name: "K2", status: "UP" }),
    aCluster({ name: "K3", tags: ["x", "y"] }),
    aCluster({ name: "K4", tags: ["x", "y", "z"] }),
    aCluster({ name: "K5", tags: ["t"], status: "OUT_OF_SERVICE" }),
  ];
  const misses = [{ id: "none" }, { tags: ["x", "none"] }];

  it.each<[string, Criterion[], string[]]>([
    [
      "only the first criterion with a match counts",
      [...misses, { name: "K2" }, { tags: ["x", "y"] }],
      ["K2"],
    ],
    ["a cluster may have more tags", [...misses, { tags: ["x", "y"] }], ["K3", "K4"]],
    ["each criterion defaults to UP on its own", [{ tags: ["t"] }, { status: "OUT_OF_SERVICE" }], ["K1"]],
    ["another status matches when asked for", [{ status: "OUT_OF_SERVICE" }], ["K5"]],
    ["no criteria means every UP cluster", [], ["K1", "K2", "K3", "K4"]],
    ["id and version match together", [{ id: "first", version: "1.0" }], ["K1"]],
    ["values match exactly", [{ name: "k1" }, { version: "1" }], []],
  ])("%s", (_, criteria, expected) => {
    expect(names({ group: placed(criteria) }, clusters)).toEqual(expected);
  });

  it("says which criterion matched, or names them all", () => {
    const reason = (criteria: Criterion[]) =>
      findCandidates(aNeed({ group: placed(criteria) }), aConfig({ clusters }), []).reason;
    expect(reason([...misses, { name: "K2" }])).toBe("matched { name: K2 }");
    expect(reason(misses)).toBe("no cluster matches { id: none } or { tags: [x, none] }");
  });
});

describe("what a cluster can hold", () => {
  it("moves a grown retry to the next criterion, counting nodes that are down", () => {
    const nodes = [aNode({ cluster: "a", state: "down" })];
    expect(names({ group: aThenB }, [a, b], nodes)).toEqual(["a"]);
    expect(names({ group: aThenB, size: aSize({ memoryMiB: 20_000 }) }, [a, b], nodes)).toEqual(["b"]);
  });

  it("is narrowed by the class before a criterion is chosen", () => {
    expect(names({ group: aThenB, class: aClass({ clusters: ["b"] }) }, [a, b])).toEqual(["b"]);
  });

  it("needs the size and the tags on one node", () => {
    const group = placed([], { nodeTags: ["avx"] });
    const nodes = [aNode({ cluster: "a" }), aNode({ cluster: "a", tags: ["avx"], capacity: aSize() })];
    expect(names({ group }, [a, cloud], nodes)).toEqual(["a"]);
    expect(names({ group, size: aSize({ cpus: 2 }) }, [a, cloud], nodes)).toEqual([]);
  });

  it("needs containers for an image", () => {
    const docker = aCluster({ name: "docker", backend: { type: "agents", containers: true } });
    expect(names({ group: aGroup({ image: "python" }) }, [a, docker, cloud])).toEqual(["docker", "cloud"]);
  });

  it.each([
    [{ arn: "arn:aws:secretsmanager" }, "cloud"],
    [{ env: "TOKEN" }, "a"],
    [{ file: "/token" }, "a"],
  ])("sends a secret from %o to a cluster that can read it", (from, expected) => {
    const group = aGroup({ secrets: { TOKEN: "token" } });
    expect(names({ group }, [a, cloud], [], { secrets: [{ name: "token", from }] })).toEqual([expected]);
  });

  it("knows a configured local node until it joins, with no bound where it names none", () => {
    const config = { localNodes: [{ name: "n1", cluster: "a", cpus: 32, tags: [] }] };
    const size = aSize({ cpus: 32, memoryMiB: 1e9 });
    expect(names({ size }, [a], [aNode({ cluster: "a", state: "down" })], config)).toEqual(["a"]);
    expect(names({ size }, [a], [aNode({ cluster: "a" })], config)).toEqual([]);
    expect(names({ size: aSize({ cpus: 33 }) }, [a], [], config)).toEqual([]);
  });

  it("says what stands in the way on each cluster", () => {
    const need = aNeed({ size: aSize({ cpus: 20 }), class: aClass({ clusters: ["a", "cloud"] }) });
    const nodes = [aSize(), aSize({ cpus: 8, memoryMiB: 1024 }), aSize({ cpus: 2, memoryMiB: 4096 })].map(
      (capacity) => aNode({ cluster: "a", capacity }),
    );
    expect(findCandidates(need, aConfig({ clusters: [a, b, cloud] }), nodes).reason).toBe(
      "no cluster can hold 20 cpus, 512 MiB: a offers at most 8 cpus, 1 GiB or 2 cpus, 4 GiB; " +
        "b is not open to class normal; cloud offers at most 16 cpus, 120 GiB",
    );
  });
});

describe("moving on", () => {
  it("prefers another match of the same criterion, then the next criterion", () => {
    expect(names({ excludedClusters: ["a"] }, [a, b, c])).toEqual(["b", "c"]);
    expect(names({ group: aThenB, excludedClusters: ["a"] }, [a, b, c])).toEqual(["b"]);
  });

  it("goes back to the cluster left longest ago when there is no other", () => {
    expect(names({ group: aThenB, excludedClusters: ["a", "b"] }, [a, b])).toEqual(["a"]);
    expect(names({ group: aThenB, excludedClusters: ["a", "b", "a"] }, [a, b])).toEqual(["b"]);
  });

  it("keeps a draining cluster as the last resort", () => {
    const nodes = [aNode({ cluster: "a", state: "draining" })];
    expect(names({ group: aThenB, excludedClusters: ["b"] }, [a, b], nodes)).toEqual(["b"]);
    expect(names({ group: aThenB }, [a], nodes)).toEqual(["a"]);
  });

  it("leads a job in a RESERVE class to its user's reservation", () => {
    const nodes = [
      aNode({ cluster: "a", reservation: { user: "bob", class: "reserve" } }),
      aNode({ cluster: "b", reservation: { user: "ada", class: "reserve" } }),
    ];
    expect(names({ class: aClass({ policy: "RESERVE" }), user: "ada" }, [a, b, c], nodes)).toEqual(["b"]);
  });

  it("counts interruptions for each cluster", () => {
    const lost = (cluster: string) => anAttempt({ cluster, cause: "interrupted" });
    const attempts = [lost("a"), lost("b"), lost("c"), anAttempt({ cluster: "c" }), lost("b"), lost("a")];
    expect(interruptedTooOften(placed([], { maxInterruptions: 2 }), attempts)).toEqual(["b", "a"]);
    expect(interruptedTooOften(aGroup(), attempts)).toEqual([]);
  });
});

describe("largestSizes", () => {
  const config = aConfig({ clusters: [a, b, cloud] });
  const node = aNode({ cluster: "a" });

  it("lists the largest sizes under every criterion", () => {
    const group = placed([{ name: "a" }, { name: "cloud" }]);
    expect(largestSizes(aNeed({ group }), config, [node])).toEqual([
      node.largest,
      { cpus: 16, memoryMiB: 122_880, gpus: 0, diskMiB: 204_800 },
    ]);
  });

  it("sets no bound while a usable cluster has never had a node", () => {
    expect(largestSizes(aNeed(), config, [node])).toBeUndefined();
    expect(largestSizes(aNeed({ class: aClass({ clusters: ["a"] }) }), config, [node])).toEqual([
      node.largest,
    ]);
  });
});
