import pMap from "p-map";
import { describe, expect, it } from "vitest";
import { lazyPlatforms } from "../../lib/backends/platforms.js";
import { resolveConfig } from "../../lib/config/resolve.js";
import { MAX_TASK_BYTES } from "../../lib/policy/placement/platform-limits.js";
import { aSize } from "../support/builders.js";
import { FAIR_QUEUE } from "./fakes/batch.js";
import { SETTINGS } from "./fakes/settings.js";
import { CLUSTERS, LAUNCH, PLATFORMS, Rig, rigOn, startFakes } from "./rig.js";

const REGISTER = { fargate: "RegisterTaskDefinition", batch: "registerjobdefinition" };
const SECRET = "arn:aws:secretsmanager:us-east-1:000000000000:secret:token-abcdef";
const LOGIN = "arn:aws:secretsmanager:us-east-1:000000000000:secret:login-abcdef";
const ROLE = "arn:aws:iam::000000000000:role/drover/genomics";

describe.each(PLATFORMS)("what %s is asked for", (platform) => {
  it("has the group's image and secrets, the class's role, and the cluster's volumes and login", async () => {
    const { name, backend } = CLUSTERS[platform];
    const volumes = [{ efs: "fs-1", mountPath: "/refs", readOnly: true }];
    const rig = await Rig.start({
      clusters: [{ name, backend: { ...backend, registryCredentials: LOGIN }, volumes }],
      classes: [{ name: "normal", policy: "FAIR_SHARE", default: true, role: ROLE }],
      secrets: [{ name: "token", from: { arn: SECRET } }],
    });
    const { definition, commandLine } = await rig.submit({
      image: "private/tool:1",
      secrets: { TOKEN: "token" },
      command: "echo users-text",
    });
    const flat = {
      ...definition,
      ...definition.containerProperties,
      ...definition.containerDefinitions?.[0],
    };
    expect(flat).toMatchObject({
      image: "private/tool:1",
      secrets: [{ name: "TOKEN", valueFrom: SECRET }],
      repositoryCredentials: { credentialsParameter: LOGIN },
      [platform === "batch" ? "jobRoleArn" : "taskRoleArn"]: ROLE,
      executionRoleArn: SETTINGS.EXECUTION_ROLE_ARN,
      mountPoints: [{ sourceVolume: flat.volumes[0].name, containerPath: "/refs", readOnly: true }],
      volumes: [{ efsVolumeConfiguration: { fileSystemId: "fs-1", transitEncryption: "ENABLED" } }],
    });
    expect(commandLine.join(" ")).not.toContain("users-text");
  });

  it("tells the platform and the wrapper of a gracePeriod", async () => {
    const rig = await rigOn(platform);
    const { definition, variables } = await rig.submit({ gracePeriod: "5m", resources: { time: "1m" } });
    expect(variables.DROVER_SECONDS).toBe("60 300");
    expect(definition.containerDefinitions?.[0].stopTimeout).toBe(platform === "fargate" ? 120 : undefined);
  });

  it("has one definition for each image, however many functions ask at once", async () => {
    const rig = await rigOn(platform);
    rig.services.platforms = (type) => lazyPlatforms(SETTINGS)(type);
    await rig.submit(
      { count: 8 },
      { name: "bigger", command: "other", resources: { cpus: 2 } },
      { name: "python", command: "true", image: "python:3.13" },
    );
    expect([rig.aws.launched.length, rig.aws.callsTo(REGISTER[platform]).length]).toEqual([10, 2]);
  });

  it("has its definition registered again if somebody removed it", async () => {
    const rig = await rigOn(platform);
    await rig.submit();
    rig.aws.definitions.clear();
    rig.clock.now += 60_000;
    await rig.submit();
    expect(rig.aws.launched).toHaveLength(2);
  });

  it("is accepted at the very limit, with the longest names and 21 parents", async () => {
    const rig = await Rig.start({ clusters: [{ ...CLUSTERS[platform], name: "c".repeat(255) }] });
    const name = "a.b-".repeat(50);
    const parents = Array.from({ length: 21 }, (_, at) => ({ name: `parent${at}`, command: "true" }));
    const group = (bytes: number) => ({
      name,
      env: { TEXT: "x".repeat(bytes) },
      workdir: "/",
      gracePeriod: "1h",
      resources: {
        cpus: 16,
        memory: "60 GB",
        time: "1000h",
        disk: platform === "fargate" ? "200 GB" : undefined,
      },
      dependsOn: parents.map((parent) => parent.name),
    });
    const limit = MAX_TASK_BYTES[platform];
    const refusal = await rig.submit(group(limit), ...parents).catch(String);
    const over = Number(/needs ([\d,]+)/.exec(String(refusal))![1]!.replace(",", "")) - limit;
    await rig.submit(group(limit - over), ...parents);
    await rig.hear(...rig.aws.launched.map((parent) => rig.aws.succeed(parent)));
    const { variables, ending } = rig.aws.launched[21]!;
    expect([variables.DROVER_ENV, ending]).toEqual([expect.stringContaining(name), undefined]);
    expect(rig.aws.callsTo(LAUNCH[platform]).filter(({ refused }) => refused)).toEqual([]);
  });

  it.each([
    ["env", { env: { TEXT: "x".repeat(9 * 1024) } }],
    ["env", { env: { TEXT: '"'.repeat(3600) } }],
    ["command", { command: `echo ${"é".repeat(4000)}` }],
    ["items", { items: ["short", "x".repeat(8000)] }],
    ["chunk", { items: Array(100).fill("x".repeat(100)), chunk: 100 }],
  ])("is refused at submission, with the limit, for too large a %s", async (key, group) => {
    const rig = await rigOn(platform);
    const limit = MAX_TASK_BYTES[platform].toLocaleString("en-US");
    await expect(rig.submit(group)).rejects.toThrow(
      new RegExp(
        `^groups\\[0\\]\\.${key}: .*${platform} takes at most ${limit} bytes of command, env and items`,
      ),
    );
  });
});

it("sends a task that is too large for Batch to a cluster that takes it", async () => {
  const rig = await rigOn("batch", "fargate");
  const placement = { criteria: [{ name: "batch" }, { name: "fargate" }] };
  expect((await rig.submit({ env: { TEXT: "x".repeat(6000) }, placement })).platform).toBe("fargate");
});

it("refuses more secrets than a job definition holds", async () => {
  const rig = await Rig.start({
    clusters: [CLUSTERS.batch],
    secrets: [{ name: "token", from: { arn: SECRET } }],
  });
  const secrets = (count: number) =>
    Object.fromEntries(Array.from({ length: count }, (_, at) => [`S${at}`, "token"]));
  await expect(rig.submit({ secrets: secrets(300) })).rejects.toThrow(
    "at most 18,000 bytes of secrets' ARNs",
  );
  expect((await rig.submit({ secrets: secrets(160) })).definition.containerProperties.secrets).toHaveLength(
    160,
  );
});

it.each([
  [
    { cpus: 1, memory: "4000 MB" },
    { cpu: "1024", memory: "4096" },
  ],
  [
    { cpus: 1, memory: "5000 MB", disk: "20 GB" },
    { cpu: "1024", memory: "5120" },
  ],
  [
    { cpus: 1, memory: "16 GB" },
    { cpu: "2048", memory: "16384" },
  ],
  [
    { cpus: 12, disk: "20.5 GB" },
    { cpu: "16384", memory: "32768", ephemeralStorage: { sizeInGiB: 21 } },
  ],
  [{ cpus: 0.1 }, { cpu: "256", memory: "512" }],
])("rounds %j up to a shape that Fargate takes", async (resources, expected) => {
  const { containerOverrides: _, ...shape } = (await (await rigOn("fargate")).submit({ resources })).request
    .overrides;
  expect(shape).toEqual(expected);
});

it("asks for Fargate Spot by its capacity provider, and replaces the image's entry point", async () => {
  const rig = await Rig.start({ clusters: [{ name: "spot", backend: { type: "fargate", spot: true } }] });
  const { request, definition } = await rig.submit();
  expect(request.capacityProviderStrategy).toEqual([{ capacityProvider: "FARGATE_SPOT", weight: 1 }]);
  expect(definition.containerDefinitions[0].entryPoint).toEqual(["/bin/sh", "-c"]);
});

it("overrides Batch's attempts to 1, asks for GPUs, and names a share on a fair-share queue", async () => {
  const rig = await Rig.start({
    clusters: [{ name: "fair", backend: { ...CLUSTERS.batch.backend, jobQueue: FAIR_QUEUE } }],
  });
  const { request } = await rig.submit({ resources: { cpus: 1.5, gpus: 2 } });
  expect(request).toMatchObject({ retryStrategy: { attempts: 1 }, shareIdentifier: "drover" });
  expect(request.containerOverrides.resourceRequirements).toEqual([
    { type: "VCPU", value: "2" },
    { type: "MEMORY", value: "512" },
    { type: "GPU", value: "2" },
  ]);
});

it("submits and polls 10,001 tasks, which is more than a Batch array holds", { tags: "long" }, async () => {
  let now = 0;
  // Each look at the clock finds it later, which keeps within the rate.
  const aws = await startFakes(() => (now += 20));
  const batch = await lazyPlatforms(SETTINGS)("batch");
  const [cluster] = resolveConfig({ clusters: [CLUSTERS.batch] }, "fargate").clusters;
  const ids = Array.from({ length: 10_001 }, (_, index) => `ab.0.${index}.0.0.0.0`);
  const launch = (id: string) => {
    const assignment = { id, command: "true", env: {}, runs: [{}], secrets: [], volumes: [], size: aSize() };
    return batch.launch({ assignment, cluster: cluster!, refusals: 0, mayRegister: async () => true });
  };
  const answers = await pMap(ids, launch, { concurrency: 25 });
  const statuses = await batch.inspect(
    answers.flatMap((answer) => ("handle" in answer ? answer.handle : [])),
  );
  expect(statuses.map(({ attemptId }) => attemptId)).toEqual(ids);
  expect(aws.callsTo("describejobs")).toHaveLength(101);
});
