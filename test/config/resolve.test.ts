import { expect, it } from "vitest";
import { resolveConfig } from "../../lib/config/resolve.js";
import { aConfig } from "../support/builders.js";
import { refusalOf } from "../support/files.js";

const resolve = (document: unknown) => resolveConfig(document, "agents");

it("gives an empty configuration the documented defaults", () => {
  expect(resolve({})).toEqual({ ...aConfig(), classes: expect.any(Array) });
  expect(resolve(undefined).classes.map(({ name }) => name)).toEqual(["normal", "fixed", "reserve"]);
});

it("gives a deployment one Fargate cluster, within a new account's quota", () => {
  expect(resolveConfig({}, "fargate").clusters).toMatchObject([
    {
      name: "fargate",
      backend: { type: "fargate", spot: false, maxCpus: 6, image: expect.stringContaining("debian") },
    },
  ]);
});

it("parses units and fills in what is left out", () => {
  const batch = { type: "batch", jobQueue: "q", maxCpus: 200, largest: { cpus: 96, memory: "740 GB" } };
  const config = resolve({
    clusters: [
      {
        name: "lab",
        version: 2,
        status: "out-of-service",
        volumes: [{ hostPath: "/refs", mountPath: "/refs" }],
      },
      { name: "big", backend: batch },
    ],
    localNodes: [{ name: "n1", memory: "16 GB" }],
    limits: { max: { time: "48h" } },
    presets: [{ withName: "a", resources: { memory: "8 GB" } }],
    selectors: [{ script: "pick.js", source: "function select() {}" }, { builtin: "random" }],
    users: [
      { name: "ada", quota: { memory: "1 GB" } },
      { name: "*", allotment: "2 GB" },
    ],
    preemption: { enabled: "yes" },
  });
  expect(config).toMatchObject({
    clusters: [
      {
        id: "lab",
        version: "2",
        status: "OUT_OF_SERVICE",
        volumes: [{ hostPath: "/refs", readOnly: false }],
      },
      { backend: { largest: { cpus: 96, memoryMiB: 757_760, gpus: 0 } } },
    ],
    selectors: [{ timeoutSeconds: 1, properties: {} }, { builtin: "random" }],
    users: [{ quota: { memoryMiB: 1024 }, allotmentMiB: 2048 }, { name: "*" }],
    preemption: { enabled: true, minRuntimeSeconds: 60 },
  });
  expect(config.localNodes).toStrictEqual([{ name: "n1", cluster: "lab", memoryMiB: 16_384, tags: [] }]);
  expect(config.limits).toStrictEqual({ min: {}, max: { timeSeconds: 172_800 } });
  expect(config.presets).toEqual([{ withName: "a", settings: { resources: { memory: "8 GB" } } }]);
});

const mounting = (volume: object, type = "agents") => ({
  clusters: [{ name: "a", backend: { type }, volumes: [volume] }],
});

it.each([
  [[], "must be keys and values, not a list"],
  [{ cluster: [] }, 'cluster: unknown key; did you mean "clusters"?'],
  [{ clusters: [{ name: "a" }, { name: "a" }] }, 'clusters[1].name: "a" is already in clusters'],
  [
    { clusters: [{ name: "a", backend: { type: "slurm" } }] },
    "backend.type: must give a type of agents, fargate or batch",
  ],
  [{ clusters: [{ name: "a", backend: { type: "agents", spot: true } }] }, "backend.spot: unknown key"],
  [mounting({ mountPath: "/a" }), "volumes[0]: must have one of hostPath and efs"],
  [mounting({ hostPath: "/a", mountPath: "a" }), "mountPath: must start with /"],
  [mounting({ hostPath: "/a", mountPath: "/a" }, "fargate"), "hostPath: Fargate has no host folders"],
  [
    { localNodes: [{ name: "n", cluster: "locl" }] },
    'there is no agents cluster "locl"; did you mean "local"?',
  ],
  [{ localNodes: [{ name: "a b" }] }, "localNodes[0].name: a node's name is"],
  [{ limits: { min: { cpus: 4 }, max: { cpus: 2 } } }, "limits.min.cpus: is above limits.max.cpus"],
  [{ presets: [{ withName: "a)|(b" }] }, 'presets[0].withName: "a)|(b" is not a regular expression'],
  [
    { presets: [{ withName: "a", retry: { memory: { strategy: "add", operand: 2 } } }] },
    "operand: the bare number 2",
  ],
  [{ presets: [{ withName: "a", secrets: { T: "t" } }] }, 'presets[0].secrets.T: there is no secret "t"'],
  [{ selectors: [{}] }, "selectors[0]: must have a script or a builtin"],
  [{ selectors: [{ script: "a.js" }] }, "selectors[0].script: only the drover command reads files"],
  [{ selectors: [{ builtin: "random", timeout: "1s" }] }, "selectors[0].timeout: cannot go with builtin"],
  [{ classes: [{ name: "a", weight: 0 }] }, "classes[0].weight: must be a number above 0, not 0"],
  [
    { users: [{ name: "ada", class: "fixd" }] },
    'users[0].class: no job can run in a class "fixd"; did you mean "fixed"?',
  ],
  [
    { secrets: [{ name: "t", from: { env: "A", file: "b" } }] },
    "secrets[0].from: must have one of arn, env and file",
  ],
  [
    { secrets: [{ name: "t", from: { env: "A" }, classes: ["x"] }] },
    "secrets[0].classes[0]: no job can run in",
  ],
])("refuses %j with its place", async (document, message) => {
  expect((await refusalOf(() => resolve(document))).split("\n")).toEqual([expect.stringContaining(message)]);
});

it("reports every section's faults at once, and none that only follow from another", async () => {
  const document = {
    clusters: [{ name: "lab", tags: 5 }],
    localNodes: [{ name: "n", cluster: "lab" }],
    classes: [{ name: "a", clusters: ["lab"], debug: "b" }],
  };
  const lines = (await refusalOf(() => resolve(document))).split("\n");
  expect(lines.map((line) => line.split(":")[0])).toEqual(["clusters[0].tags", "classes[0].debug"]);
});

it.each([
  [{ weight: 0 }, ["classes[0].weight", "classes[1].debug", "classes[1].default", "users[0].class"]],
  [{ policy: "FIXED" }, ["classes[0].policy"]],
])("checks the other classes beside one with %j, where that is safe", async (fault, places) => {
  const document = {
    classes: [
      { name: "a", default: true, ...fault },
      { name: "b", default: true, debug: "c" },
    ],
    users: [{ name: "ada", class: "d" }],
  };
  const lines = (await refusalOf(() => resolve(document))).split("\n");
  expect(lines.map((line) => line.split(":")[0])).toEqual(places);
});
