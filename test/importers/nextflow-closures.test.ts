import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { InputError } from "../../lib/model/errors.js";
import { sandbox } from "../support/drover.js";
import { saved } from "../support/files.js";
import { GB, imported } from "./imported.js";

const inGB = (sizes: number[]) => sizes.map((size) => size / GB);
const range = (first: number, last: number) =>
  Array.from({ length: last - first + 1 }, (_, at) => first + at);

describe("a rule for memory", () => {
  const withRule = (rule: string, retries = 3) =>
    imported(`params { base = '3.GB'; big = false; n = 5 }
      process { maxRetries = ${retries}; cpus = 2
        memory = ${rule}
      }`);

  it.each([
    ["{ 6.GB * task.attempt }", [6, 12, 18, 24]],
    ["{task.attempt*1.5.GB}", [1.5, 3, 4.5, 6]],
    ["{ 6.GB }", [6, 6, 6, 6]],
    ["2.GB * 4", [8, 8, 8, 8]],
    ["{ check_max( 6.GB * task.attempt, 'memory' ) }", [6, 12, 18, 24]],
    ["{ methods.check_max(1.GB * (task.attempt + 1), 'memory') }", [2, 3, 4, 5]],
    ["{ 8.GB + 4.GB * (task.attempt-1) }", [8, 12, 16, 20]],
    ["{ 10.GB - 2.GB * task.attempt }", [8, 6, 4, 2]],
    ["{ 4.GB * (2 ** (task.attempt - 1)) }", [4, 8, 16, 32]],
    ["{ 1.GB * Math.pow(3, task.attempt) }", [3, 9, 27, 81]],
    ["{ 1.GB * (1 << task.attempt) }", [2, 4, 8, 16]],
    ["{ 8.GB / 4 * Math.ceil(task.attempt * 2) }", [4, 8, 12, 16]],
    ["{ [1.GB, 4.GB, 16.GB, 64.GB][task.attempt - 1] }", [1, 4, 16, 64]],
    ["{ (2 * task.attempt).GB }", [2, 4, 6, 8]],
    [`{ "\${4 * task.attempt} GB" }`, [4, 8, 12, 16]],
    ['{ "$task.attempt GB" }', [1, 2, 3, 4]],
    ["{ (params.base as nextflow.util.MemoryUnit) * task.attempt }", [3, 6, 9, 12]],
    ["{ MemoryUnit.of(params.base) * task.attempt }", [3, 6, 9, 12]],
    ["{ params.big ? reads.size() : params.n.GB * task.attempt }", [5, 10, 15, 20]],
    ["{ params.big ?: 2.GB }", [2, 2, 2, 2]],
    ["{ 3.GB * task.cpus * task.attempt }", [6, 12, 18, 24]],
    ["{ [2.GB * task.attempt, 100.GB].min() }", [2, 4, 6, 8]],
    ["{ task.attempt > 1 ? task.previousTrace.memory * 2 : (1.GB) }", [1, 2, 4, 8]],
    ["{ task.exitStatus == 137 ? 2.GB * task.attempt : 2.GB }", [2, 4, 6, 8]],
    ["{\n def step = 2.GB // each\n println 'x'\n return step *\n task.attempt\n }", [2, 4, 6, 8]],
  ])("%s gives its own ladder", (rule, expected) => {
    const { memory, warnings } = withRule(rule);
    expect([inGB(memory("a")), warnings]).toEqual([expected, []]);
  });

  it("need only be regular for the attempts that can happen", () => {
    const { memory, warnings } = withRule("{ task.attempt == 1 ? 16.GB : '40 GB' }", 1);
    expect([inGB(memory("a")), warnings]).toEqual([[16, 40], []]);
  });

  it("that no strategy follows gives no attempt less, and says so", () => {
    const { memory, warnings } = withRule("{ 1.GB * task.attempt * task.attempt }", 2);
    expect(inGB(memory("a"))).toEqual([1, 5, 9]);
    expect(warnings).toEqual([
      "3: no strategy gives memory 1 GB, 4 GB, 9 GB, so it is imported as 1 GB, 5 GB, 9 GB",
    ]);
  });

  it.each([
    ["{ 1.GB * fasta.size() }", "calls fasta.size"],
    ["{ params.other * task.attempt }", "needs params.other, which is not set here"],
    ["{ task.memory * 2 }", "uses task.memory"],
    ["{ 4 * task.attempt }", "uses 4 as a size"],
    ["{ 0.GB * task.attempt }", "gives 0 MB at attempt 1"],
    ["{ 1.GB / 0 }", "gives Infinity"],
    ["{ 'rm x'.execute() }", "calls execute"],
    ["{ sizes.collect { it } }", 'uses "{"'],
    ["{ (1..1000000000).max() }", "makes a list or a text that is too long"],
  ])("%s leaves the default in place, with a warning", (rule, cause) => {
    const { memory, warnings } = withRule(rule, 2);
    expect(memory("a")).toEqual([512, 1024, 2048]);
    expect(warnings).toEqual([expect.stringContaining(`3: memory is not carried over, because it ${cause}`)]);
  });

  it("is imported, warned of or refused, whatever it is made of", () => {
    const piece = fc.constantFrom(
      ..."task.attempt 2.GB 4.h 3 0 'a' null [] [1,2] [a:1] () (2) {} + - * / ** .. ? : ?: ! in as int . min if else return def = ;".split(
        " ",
      ),
    );
    const check = (pieces: string[]) => {
      const rule = `{ ${pieces.join(" ")} }`;
      try {
        imported(`process { cpus = ${rule}; memory = ${rule}; time = ${rule}; maxRetries = ${rule} }`);
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
      }
    };
    fc.assert(fc.property(fc.array(piece, { maxLength: 6 }), check), { seed: 5, numRuns: 500 });
  });
});

describe("errorStrategy", () => {
  it.each([
    ["{ task.exitStatus in [143,137,104] ? 'retry' : 'finish' }", [104, 137, 143], 5],
    [
      "{ task.exitStatus in ((130..145) + 104 + (175..<177)) ? 'retry' : 'finish' }",
      [104, ...range(130, 145), 175, 176],
      5,
    ],
    ["{ task.exitStatus in 137..140 ? 'retry' : 'terminate' }", range(137, 140), 5],
    ["{ [1, 2].contains(task.exitStatus) && task.attempt < 3 ? 'retry' : 'finish' }", [1, 2], 3],
    ["{ task.exitStatus !in [1, 255] ? 'retry' : 'finish' }", range(2, 254), 5],
    ["{ task.exitStatus == 9 ? 'retry' : task.exitStatus > 253 ? 'retry' : 'finish' }", [9, 254, 255], 5],
    ["{ task.attempt <= 2 ? 'retry' : 'finish' }", "any", 3],
    ["{ task.attempt <= task.maxRetries ? 'retry' : 'finish' }", "any", 5],
    ["{ sleep(Math.pow(2, task.attempt) * 200 as long); return 'retry' }", "any", 5],
    [
      "{ if (task.exitStatus == 7) { return 'retry' }\n else if (task.exitStatus == 8) 'retry' else 'finish' }",
      [7, 8],
      5,
    ],
    ["{ 'finish' }", [], 1],
  ])("%s retries its own exit codes", (rule, exitCodes, attempts) => {
    const { groupOf, warnings } = imported(
      `process { errorStrategy = ${rule}\n maxRetries = 4; maxErrors = '-1' }`,
    );
    expect([groupOf("a").retry, warnings]).toMatchObject([{ exitCodes, attempts }, []]);
  });

  it("that cannot be read leaves the default in place", () => {
    const { groupOf, warnings } = imported("process.errorStrategy = { meta.retry ? 'retry' : 'finish' }");
    expect(groupOf("a").retry).toMatchObject({ attempts: 3, exitCodes: [], escalate: "cause" });
    expect(warnings).toEqual(["1: errorStrategy is not carried over, because it uses meta.retry"]);
  });

  it("of a label retries even when other processes do not", () => {
    const text =
      "process { errorStrategy = 'finish'; maxRetries = 3; withLabel: flaky { errorStrategy = 'retry' } }";
    const { groupOf } = imported(text);
    expect([groupOf("a").retry.attempts, groupOf("a", "flaky").retry.attempts]).toEqual([1, 4]);
  });
});

describe("selectors", () => {
  const { ladder, memory, groupOf } = imported(`process {
    withName: 'sort' { memory = { 5.GB * task.attempt } }
    withName: '.*:QC:(trim|cut)' { memory = { 1.GB * reads.size() } }
    $old { cpus = 9 }
    cpus = { task.attempt }; memory = { 2.GB * task.attempt }; time = { 30.m * task.attempt }; maxRetries = 1
    withLabel:fixed { cpus = { 1 }; memory = 3.GB; time = 1.h }
    withLabel: 'long|slow' { time = { 1.d * task.attempt } }
    withLabel: again { maxRetries = 2 }
    withLabel: '!local' { maxForks = 7 }
  }`);

  it("leave what they do not set to the rules for every process", () => {
    expect(ladder("a", "slow")).toMatchObject([
      { cpus: 1, memoryMiB: 2 * GB, timeSeconds: 86_400 },
      { cpus: 2, memoryMiB: 4 * GB, timeSeconds: 172_800 },
    ]);
    expect(ladder("a").map(({ timeSeconds }) => timeSeconds)).toEqual([1800, 3600]);
  });

  it("stop inherited growth with a constant", () => {
    expect(ladder("a", "fixed")).toMatchObject(
      Array(2).fill({ cpus: 1, memoryMiB: 3 * GB, timeSeconds: 3600 }),
    );
  });

  it("put names over labels, wherever they stand in the file", () => {
    expect(inGB(memory("sort", "fixed", "again"))).toEqual([5, 10, 15]);
  });

  it("let memory grow where a rule cannot be read", () =>
    expect(inGB(memory("cut", "fixed"))).toEqual([3, 6]));

  it("may be negated, or in the old form", () => {
    expect([groupOf("a").maxRunning, groupOf("a", "x", "local").maxRunning]).toEqual([7, undefined]);
    expect(groupOf("old").resources.cpus).toBe(9);
  });

  it("change memory with the cpus, when it is given for each cpu", () => {
    const text = "process { cpus = 1; memory = { 2.GB * task.cpus }; withLabel: wide { cpus = 8 } }";
    expect(imported(text).groupOf("a", "wide").resources.memoryMiB).toBe(16 * GB);
  });
});

it("follows local includes, with the pipeline's parameters and limits", () => {
  const file = saved({
    "nextflow.config": `params { max_memory = '10.GB'; step = 4; site = "https://example.org/\${params.step}" }
      includeConfig 'base.config'
      includeConfig "\${params.site}/a.config"
      includeConfig "$projectDir/nextflow.config"
      includeConfig 'broken.config'
      profiles { test { process.resourceLimits = { [ memory: 1.GB * params.step ] } } }`,
    "base.config": `process { memory = { check_max(params.step.GB * task.attempt, 'memory') }; maxRetries = 2
      withName: a { ext.args = '-a' }
      withName: b { ext.args = '-b' } }`,
    "broken.config": "process {",
  });
  const { memory, warnings } = imported(readFileSync(file, "utf8"), {}, file);
  expect(inGB(memory("a"))).toEqual([4, 8, 10]);
  expect(warnings).toEqual([
    "2: ext.args is not carried over (also in 1 other place)",
    '3: includeConfig is not followed: "https://example.org/4/a.config" is not a local file',
    expect.stringMatching(/^4: .* includes itself$/),
    expect.stringMatching(/^5: .*broken.config:1: this "{" is never closed$/),
    expect.stringContaining("6: the profile test is left out"),
  ]);
  expect(imported(readFileSync(file, "utf8"), { profile: "test" }, file).config.limits.max.memoryMiB).toBe(
    4 * GB,
  );
});

const NF_CORE = resolve("../shared/data/nf-core");

describe.skipIf(!existsSync(NF_CORE))("nf-core's base.config", { tags: ["long"] }, () => {
  /** Finds each block's rules with plain patterns, so that the expected ladders do not come from the importer. */
  function rulesIn(text: string) {
    const blocks = [
      ...text.matchAll(/(?:with(Label|Name): ?'?(\w+)[^{]*|^process )\{((?:\n(?! *(?:with|\})).*)*)/gm),
    ];
    return blocks.map(([, kind, name = "plain", body = ""], at) => ({
      group: {
        name: kind === "Name" ? name : `g${at}`,
        labels: kind === "Label" ? [name] : [],
        command: "true",
      },
      rules: [...body.matchAll(/(cpus|memory|time) *= \{ (\d+)(?:\.GB|\.h)? *(\* task.attempt)? *\}/g)],
    }));
  }

  it.each([
    ["rnaseq", 10, 17],
    ["sarek", 24, 41],
  ])("of %s gives every rule's own ladder in a plan", async (pipeline, blockCount, ruleCount) => {
    const file = `${NF_CORE}/${pipeline}.base.config`;
    const blocks = rulesIn(readFileSync(file, "utf8"));
    expect([blocks.length, blocks.flatMap(({ rules }) => rules).length]).toEqual([blockCount, ruleCount]);

    const box = sandbox();
    const { stdout } = await box.drover("import", "nextflow", file);
    box.write("drover.yaml", `${stdout}localNodes: [{ name: big, cpus: 128, memory: 1 TB, gpus: 1 }]\n`);
    const { json } = await box.json(
      "plan",
      box.write("job.yaml", { groups: blocks.map(({ group }) => group) }),
    );
    expect(json.warnings).toEqual([]);
    const units = { cpus: ["cpus", 1], memory: ["memoryMiB", GB], time: ["timeSeconds", 3600] } as const;
    for (const [at, { group, rules }] of blocks.entries()) {
      for (const [rule, resource, amount, grows] of rules) {
        const [key, unit] = units[resource as keyof typeof units];
        const first = Number(amount) * unit;
        const ladder = json.groups[at].ladder.map((size: Record<string, number>) => size[key]);
        expect(ladder, `${group.name}: ${rule}`).toEqual([first, grows ? 2 * first : first]);
      }
    }
  });
});
