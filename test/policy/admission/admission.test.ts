import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { resolveConfig } from "../../../lib/config/resolve.js";
import { ForbiddenError, InputError } from "../../../lib/model/errors.js";
import { itemAt } from "../../../lib/model/job.js";
import { admitJob } from "../../../lib/policy/admission/admission.js";
import { aGroup, aJob } from "../../support/builders.js";
import { refusalOf } from "../../support/files.js";

function admit(document: unknown, config: object = {}, admin = false) {
  return admitJob(document, {
    config: resolveConfig(config, "agents"),
    nodes: [],
    caller: { user: "ada", admin },
  });
}
const jobOf = (...groups: object[]) => ({
  groups: groups.map((keys) => ({ name: "work", command: "true", ...keys })),
});
const groupOf = (keys: object, config?: object) => admit(jobOf(keys), config).spec.groups[0]!;
const many = <T>(length: number, make: (at: number) => T) => Array.from({ length }, (_, at) => make(at));
const stragglers = (parameters: object, type = "quantile-deviation") => ({
  stragglerHandling: { type, parameters },
});

describe("a job", () => {
  it("gets the documented defaults", () => {
    const { spec, warnings } = admit(jobOf({}));
    expect(spec).toEqual(aJob({ class: expect.objectContaining({ name: "normal" }), groups: [aGroup()] }));
    expect(warnings).toEqual([]);
  });

  it("runs as another user only for an admin", () => {
    expect(() => admit({ ...jobOf({}), user: "bo" })).toThrow(ForbiddenError);
    expect(admit({ ...jobOf({}), user: "bo" }, {}, true).spec.user).toBe("bo");
  });

  it.each([
    [3, 3],
    ["10%", 300],
    ["1.1%", 33],
    ["0.001%", 1],
  ])("stops at %s failures of 3,000 tasks: %d", (maxFailures, count) => {
    expect(admit({ ...jobOf({ count: 3000 }), maxFailures }).spec.maxFailures).toBe(count);
  });

  it("keeps any name and variable as text", () => {
    const env = JSON.parse('{ "__proto__": "a", "constructor": 7, "ON": true }');
    const { groups } = admit({
      defaults: { env },
      ...jobOf({ name: "__proto__", env }, { name: "<b>a.b</b>", dependsOn: ["__proto__"] }),
    }).spec;
    expect(JSON.stringify(groups[0]?.env)).toBe('{"__proto__":"a","constructor":"7","ON":"true"}');
    expect(groups[1]).toMatchObject({ name: "<b>a.b</b>", dependsOn: [{ group: 0 }] });
  });

  it("is told all that is wrong at once", async () => {
    const job = {
      class: "norml",
      ...jobOf(
        { name: "a", resorces: {}, dependsOn: ["b"] },
        { name: "b", dependsOn: ["a"], secrets: { T: "t" } },
      ),
    };
    expect((await refusalOf(() => admit(job))).split("\n")).toEqual([
      expect.stringMatching(/^class: .*"normal"/),
      'groups[0].resorces: unknown key; did you mean "resources"? (in group "a")',
      'groups[1].dependsOn[0]: the dependencies form a cycle: b -> a -> b (in group "b")',
      'groups[1].secrets.T: the configuration has no secret "t"; there are none (in group "b")',
    ]);
  });

  it("is admitted or refused, and never crashes admission, whatever its keys hold", () => {
    const keys =
      "name command count items matrix chunk dependsOn env secrets resources retry placement".split(" ");
    const settings = fc.dictionary(fc.constantFrom(...keys), fc.jsonValue({ maxDepth: 2 }), { maxKeys: 2 });
    const check = (defaults: object, own: object) => {
      try {
        return admit({ defaults, ...jobOf(own) }).spec.groups.length === 1;
      } catch (error) {
        return error instanceof InputError && error.problems.length > 0;
      }
    };
    fc.assert(fc.property(settings, settings, check), { seed: 1, numRuns: 300 });
  });
});

describe("settings", () => {
  const presets = [
    {
      withName: "sort|work",
      resources: { cpus: 2, memory: "1 GB", time: "1h", disk: "1 GB" },
      retry: { attempts: 2 },
    },
    { withName: "w.*", resources: { memory: "2 GB", time: "2h", disk: "2 GB" } },
    { withName: "wor", resources: { gpus: 1 } },
  ];

  it("merge key by key: the group, then defaults, then the later preset whose pattern is the whole name", () => {
    const job = {
      defaults: { resources: { time: "3h", disk: "3 GB" } },
      ...jobOf({ resources: { disk: "4 GB" } }),
    };
    expect(admit(job, { presets }).spec.groups[0]).toMatchObject({
      resources: { cpus: 2, memoryMiB: 2048, timeSeconds: 10_800, diskMiB: 4096, gpus: 0 },
      retry: { attempts: 2 },
    });
  });

  it("read an operand by the strategy of another layer", () => {
    const job = {
      defaults: { retry: { memory: { strategy: "add" } } },
      ...jobOf({ retry: { memory: { operand: "2 GB" } } }),
    };
    expect(admit(job).spec.groups[0]?.retry.memory).toEqual({ strategy: "add", operand: 2048 });
  });

  it("name the preset that is at fault", async () => {
    const config = { presets: [{ withName: "w.*", ...stragglers({ quantile: 0.5 }) }] };
    expect(await refusalOf(() => groupOf({}, config))).toContain(
      'is required: a number above 1, as set by the preset "w.*"',
    );
  });

  it("let a group replace the way that defaults make tasks, and not wait for itself", () => {
    const job = {
      defaults: { items: ["a", "b"], dependsOn: ["first"] },
      ...jobOf({ name: "first", count: 1 }, {}),
    };
    expect(admit(job).spec.groups).toMatchObject([
      { tasks: 1, items: undefined, dependsOn: [] },
      { tasks: 2, dependsOn: [{ group: 0, mode: "all", when: "succeeded" }] },
    ]);
  });

  it.each(["quantile-deviation", "quantile_deviation", "QUANTILE_DEVIATION"])("read the type %s", (type) => {
    expect(groupOf(stragglers({ quantile: 0.5, multiplier: 2 }, type)).stragglers).toEqual({
      type: "quantile-deviation",
      quantile: 0.5,
      multiplier: 2,
      action: "restart",
      minRuntimeSeconds: 10,
      maxInterventions: 1,
    });
  });

  it("warn once where limits clamp, and keep the request", () => {
    const job = {
      defaults: { resources: { cpus: 32 } },
      ...jobOf({}, { name: "b" }, { name: "c", resources: { cpus: 1 } }),
    };
    const { spec, warnings } = admit(job, { limits: { max: { cpus: 16, time: "1h" } } });
    expect(warnings).toEqual([
      'group "work" and 1 other: the configured limits change 32 cpus, 512 MiB to 16 cpus, 512 MiB, 1h',
    ]);
    expect(spec.groups[0]?.resources.cpus).toBe(32);
  });

  it("warn of straggler parameters without a type", () => {
    expect(admit(jobOf({ stragglerHandling: { parameters: { quantile: 0.5 } } })).warnings[0]).toContain(
      "does nothing",
    );
  });
});

describe("tasks", () => {
  it("come from items, a chunk at a time", () => {
    expect(groupOf({ items: ["a", 7, { value: "b", size: 2.5, env: { S: 1 } }], chunk: 2 })).toMatchObject({
      tasks: 2,
      itemCount: 3,
      items: [{ value: "a" }, { value: "7" }, { value: "b", size: 2.5, env: { S: "1" } }],
    });
  });

  it("come from a matrix, the last variable changing fastest", () => {
    const group = groupOf({ matrix: { A: [1, 2], B: ["x", "y", "z"] } });
    const items = many(group.tasks, (at) => itemAt(group, at));
    expect(items.map(({ env }) => `${env?.A}${env?.B}`)).toEqual(["1x", "1y", "1z", "2x", "2y", "2z"]);
  });

  it("may reach the limits", () => {
    expect(groupOf({ items: many(100_000, String) }).tasks).toBe(100_000);
    expect(groupOf({ count: 1_000_000, chunk: 100 }).tasks).toBe(10_000);
    const chain = many(5000, (at) => ({ name: `g${at}`, dependsOn: at < 4999 ? [`g${at + 1}`] : [] }));
    expect(admit(jobOf(...chain)).spec.groups).toHaveLength(5000);
  }, 30_000);
});

describe("dependencies", () => {
  const lanes = { name: "align", items: ["a", "a", "b"].map((S) => ({ env: { S } })) };
  const byS = { dependsOn: [{ group: "align", mode: "match", keys: ["S"] }] };

  it("match on the group's variables as well as its items'", () => {
    expect(admit(jobOf(lanes, { ...byS, env: { S: "b" } })).spec.groups[1]?.dependsOn).toEqual([
      { group: 0, mode: "match", keys: ["S"], when: "succeeded" },
    ]);
  });

  it.each([
    [{ dependsOn: ["algn"] }, 'there is no group "algn"; did you mean "align"?'],
    [{ dependsOn: ["work"] }, "cycle: work -> work"],
    [{ dependsOn: [{ group: "align", mode: "each" }] }, '"work" has 1 task while "align" has 3 tasks'],
    [{ dependsOn: [{ group: "align", mode: "match" }] }, "keys: is required for match"],
    [{ dependsOn: [{ group: "align", keys: ["S"] }] }, "only mode match takes keys"],
    [byS, 'task 0 of "work" has no S'],
    [{ ...byS, matrix: { S: ["a", "c"] } }, 'task 1 of "work" has S="c", and no task of "align" does'],
    [{ ...byS, matrix: { S: ["a", "b"] }, chunk: 2 }, 'the items of task 0 of "work" differ in S'],
    [{ name: "align" }, 'there is already a group called "align"'],
  ])("refuse %j", async (keys, message) => {
    expect(await refusalOf(() => admit(jobOf(lanes, keys)))).toContain(message);
  });
});

describe("a refusal", () => {
  it.each([
    [{ command: undefined }, "command: is required"],
    [{ command: " " }, "command: must not be empty"],
    [{ command: "a\0" }, "command: holds a NUL byte"],
    [{ items: ["a\0"] }, "items[0]: holds a NUL byte"],
    [{ items: [] }, "items: must not be empty"],
    [{ matrix: {} }, "matrix: must not be empty"],
    [{ count: 2, items: ["a"] }, "items: cannot go with count"],
    [{ itemsFrom: "a.txt" }, "itemsFrom: only the drover command reads files"],
    [{ items: [{ size: 0 }] }, "items[0].size: must be a number above 0, not 0"],
    [{ env: { DROVER_X: 1 } }, "env.DROVER_X: names that start with DROVER_ are reserved"],
    [{ matrix: { DROVER_X: [1] } }, "matrix.DROVER_X: names that start with DROVER_ are reserved"],
    [{ env: { "\u001b[2J": 1 } }, 'env["\\u001b[2J"]: a variable\'s name is letters'],
    [{ resources: { memory: 4 } }, "resources.memory: the bare number 4 is ambiguous"],
    [{ resources: { mem: "1G" } }, 'resources.mem: unknown key; did you mean "memory"?'],
    [{ straggler_handling: {} }, 'straggler_handling: unknown key; did you mean "stragglerHandling"?'],
    [
      { retry: { memory: { strategy: "multiply" } } },
      "retry.memory.strategy: must be add, subtract or exponential",
    ],
    [
      { retry: { time: { strategy: "add", operand: 5 } } },
      "retry.time.operand: the bare number 5 is ambiguous",
    ],
    [
      stragglers({ multiplier: 2 }),
      "stragglerHandling.parameters.quantile: is required: a number between 0 and 1",
    ],
    [
      stragglers({ quantile: 0, multiplier: 2 }),
      "stragglerHandling.parameters.quantile: must be a number between",
    ],
    [
      stragglers({ quantile: 1, multiplier: 2 }),
      "stragglerHandling.parameters.quantile: must be a number between",
    ],
    [
      stragglers({ quantile: 0.5, multiplier: 1 }),
      "stragglerHandling.parameters.multiplier: must be a number above 1",
    ],
    [stragglers({}, "median"), "stragglerHandling.type: must be none or quantile-deviation"],
    [{ placement: { criteria: [{ tags: ["gpu"] }] } }, "placement: no cluster matches"],
    [{ image: "debian" }, "image: "],
  ])("of %j names the group, the key and the cause", async (keys, message) => {
    const refusal = await refusalOf(() => groupOf(keys));
    expect(refusal).toContain(`groups[0].${message}`);
    expect(refusal).toMatch(/^[^\n]*\(in group "work"\)$/);
  });

  it.each([
    [{ localNodes: [{ name: "n", cpus: 8, memory: "16 GB" }] }, "offers at most 8 cpus, 16 GiB"],
    [{ users: [{ name: "ada", quota: { memory: "64 GB" } }] }, 'the quota of user "ada" is 64 GiB'],
    [{ classes: [{ name: "c", quota: { tasks: 0 } }] }, 'the quota of class "c" is 0 tasks'],
    [{ users: [{ name: "*", class: "fixed" }] }, "cannot be preempted is 64 GiB"],
  ])("of what can never start under %j says why", async (config, message) => {
    expect(await refusalOf(() => groupOf({ resources: { memory: "65 GB" } }, config))).toContain(message);
  });

  it("counts the shape that Fargate really gives against a quota", async () => {
    const config = {
      clusters: [{ name: "f", backend: { type: "fargate" } }],
      users: [{ name: "*", quota: { cpus: 3 } }],
    };
    expect(await refusalOf(() => groupOf({ resources: { cpus: 3 } }, config))).toContain("a task of 4 cpus");
  });

  it.each([
    [{ from: { env: "T" }, classes: ["fixed"] }, 'is not open to class "normal"'],
    [{ from: { arn: "arn:aws:secretsmanager:x" } }, "cannot read the secret t"],
  ])("of the secret %j says why", async (secret, message) => {
    const config = { secrets: [{ name: "t", ...secret }] };
    expect(await refusalOf(() => groupOf({ secrets: { T: "t" } }, config))).toContain(message);
  });

  const ten = many(10, String);
  const groups = (count: number) => jobOf(...many(count, (at) => ({ name: `g${at}` })));
  it.each([
    ["100,000 tasks", () => jobOf({ count: 60_000 }, { name: "b", count: 40_001 })],
    ["1,000,000 items", () => jobOf({ matrix: Object.fromEntries(many(30, (at) => [`V${at}`, ten])) })],
    ["5,000 entries", () => groups(5001)],
    ["255 characters", () => jobOf({ name: "n".repeat(256) })],
    ["5 MB", () => jobOf({ matrix: { A: many(100, () => "x".repeat(60_000)) } })],
    ["32 MB", () => jobOf({ items: many(600, () => "x".repeat(60_000)) })],
    [
      "32 MB",
      () => ({ defaults: { command: "x".repeat(60_000) }, groups: many(600, (at) => ({ name: `g${at}` })) }),
    ],
    ["32 MB", () => ({ defaults: { env: { A: "x".repeat(60_000) } }, ...groups(5000) })],
    ["32 levels", () => jobOf({ env: JSON.parse("[".repeat(40) + "]".repeat(40)) })],
    ["64 KB", () => jobOf({ command: "x".repeat(70_000) })],
    ["64 KB", () => jobOf({ env: { A: "é".repeat(20_000) }, items: ["x".repeat(30_000)] })],
    ["128 KB", () => jobOf({ items: many(200, () => "x".repeat(1000)), chunk: 200 })],
    ["1,000 variables", () => jobOf({ env: Object.fromEntries(many(1001, (at) => [`V${at}`, 1])) })],
  ])("names the limit of %s", async (limit, make) => {
    expect(await refusalOf(() => admit(make()))).toContain(`the limit of ${limit}`);
  });

  it("stops after a hundred problems", async () => {
    const lines = (await refusalOf(() => groupOf({ items: many(50_000, () => []) }))).split("\n");
    expect(lines.slice(100)).toEqual(["stopped after 100 problems"]);
  });
});
