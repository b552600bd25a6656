import { expect, it } from "vitest";
import { fillFromMachine } from "../../lib/cli/configuration.js";
import { resolveConfig } from "../../lib/config/resolve.js";

const machine = { cpus: 8, memoryMiB: 16_000, gpus: 1, diskMiB: 90_000 };
const fargate = { name: "cloud", backend: { type: "fargate" } };

it.each([
  ["nothing", {}, [{ name: "local", cluster: "local", ...machine }]],
  [
    "clusters",
    { clusters: [fargate, { name: "a" }, { name: "b" }] },
    [{ name: "local", cluster: "a", ...machine }],
  ],
  ["no agents cluster", { clusters: [fargate] }, []],
  ["no nodes", { localNodes: [] }, []],
  [
    "part of a node",
    { localNodes: [{ name: "n1", cpus: 2, gpus: 0 }] },
    [{ ...machine, name: "n1", cpus: 2, gpus: 0 }],
  ],
])("takes from the machine what a configuration of %s leaves out", (_, document, localNodes) => {
  // The result must not depend on the backend that the scheduler would choose by default.
  expect(resolveConfig(fillFromMachine(document, machine), "fargate")).toMatchObject({ localNodes });
});
