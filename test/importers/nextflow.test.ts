import { existsSync, readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { load } from "js-yaml";
import { describe, expect, it } from "vitest";
import { InputError } from "../../lib/model/errors.js";
import { sandbox } from "../support/drover.js";
import { GB, imported, MACHINE } from "./imported.js";

const FOLDER = "../shared/data/nextflow";

const strategy = (name: string, operand: string) =>
  `retry_strategy { memory { strategy = '${name}'; operand = ${operand} } }`;

describe("a .config file", () => {
  it.each([
    ["2.GB", 2048],
    ["1.5.GB", 1536],
    [".25.GB", 256],
    ["1500.MB", 1500],
    ["'2g'", 2048],
    ['"3 GB"', 3072],
  ])("reads the size %s, and keeps it where there is no strategy", (size, expected) => {
    expect(imported(`process { withName: a { memory = ${size} } }`).memory("a")).toEqual([
      expected,
      expected,
      expected,
    ]);
  });

  it.each([
    ["add", "2.GB", [4, 6, 8]],
    ["add", "0.GB", [4, 4, 4]],
    ["exponential", "0", [4, 4, 4]],
    ["exponential", "1.5", [4, 6, 9]],
    ["subtract", "'1 GB'", [4, 3, 2]],
  ])("carries over %s %s", (name, operand, expected) => {
    const { memory, warnings } = imported(
      `process { withName: a { memory = 4.GB\n ${strategy(name, operand)} } }`,
    );
    expect(memory("a").map((size) => size / GB)).toEqual(expected);
    expect(warnings).toEqual([]);
  });

  it("lets a name win over the process scope, and a later block add to an earlier", () => {
    const { groupOf, memory } = imported(`
      process { withName: 'a|b' { memory = 1.GB; ${strategy("add", "1.GB")} } withName: a { cpus = 3 } }
      process.cpus = 2
      process { maxRetries = 1; time = '1h 30m'; maxForks = 5; errorStrategy = 'retry' }`);
    expect(groupOf("a")).toMatchObject({
      maxRunning: 5,
      resources: { cpus: 3, timeSeconds: 5400 },
      retry: { exitCodes: "any" },
    });
    expect(groupOf("other").resources.cpus).toBe(2);
    expect(memory("a")).toEqual([1024, 2048]);
  });

  it.each([
    ["'!sort.*'", "merge", "sorted"],
    ["a|b", "b", "ab"],
    ["'.*:ALIGN:STAR|WF:BWA'", "BWA", "ALIGN"],
    ["__proto__", "__proto__", "constructor"],
  ])("matches withName: %s to %s and not %s", (selector, matching, other) => {
    const { groupOf } = imported(`process { withName: ${selector} { cpus = 7 } }`);
    expect([matching, other].map((name) => groupOf(name).resources.cpus)).toEqual([7, 1]);
  });

  it("warns of each thing that it leaves out, with its line", () => {
    const { warnings, groupOf } = imported(
      [
        "import groovy.json.*",
        "includeConfig 'more.config' /* { */",
        "process {",
        "  withLabel: big { queue = 'long' }",
        "  if (params.x ==~ /[({]/) {",
        "    withName: a { cpus = 2 } // }",
        "  } else { withName: a { cpus = 3 } }",
        "  withName: a {",
        "    memory = { 2.GB *",
        "      reads.size() }",
        `    ext.args = "\${x ? "}" : '{'}"`,
        "    time = params.long",
        "      ? 4.h : 1.h",
        "  }",
        `  withName: b { ${strategy("add", "1.GB")} }`,
        "}",
      ].join("\n"),
    );
    expect(warnings.map((warning) => Number.parseInt(warning, 10))).toEqual([1, 2, 4, 5, 7, 9, 11, 12, 15]);
    expect(warnings[5]).toContain("memory is not carried over, because it calls reads.size");
    expect(groupOf("a").resources).toMatchObject({ cpus: 2, memoryMiB: 512 });
  });

  it.each(["\nelse\n process.cpus = 3", "\nelse if (b)\n process.cpus = 3", "\nelse { process.cpus = 3 }"])(
    "leaves out the branch %j",
    (branch) => {
      expect(imported(`if (a)\n process.cpus = 2${branch}`).groupOf("a").resources.cpus).toBe(2);
    },
  );

  it.each([
    ["'large'", 8],
    ["'medium'", 4],
    ["null", 2],
  ])("takes the branch that the parameter %s chooses", (size, cpus) => {
    const { groupOf, warnings } = imported(`params.size = ${size}
      if (params.size == 'large') { process.cpus = 8 }
      else if (params.size) { process.cpus = 4 } else process.cpus = 2`);
    expect([groupOf("a").resources.cpus, warnings]).toEqual([cpus, []]);
  });

  it("takes limits from the file, unless a machine is named", () => {
    const text = "params { min_cpus = 2 }\nprocess.resourceLimits = [\ncpus: 8, memory: 9.GB,\ntime: '2h']";
    const limits = { min: { cpus: 2 }, max: { cpus: 4, memoryMiB: 9 * GB, timeSeconds: 7200 } };
    expect(imported(text, { cpus: 4 }).config.limits).toEqual(limits);
  });

  it("imports only the profiles that are named", () => {
    const text = "profiles { small { process.cpus = 2 }\n big { process { cpus = 8 } } }";
    expect(imported(text, { profile: "small" }).groupOf("a").resources.cpus).toBe(2);
    expect(() => imported(text, { profile: "huge" })).toThrow('no profile "huge"; the file has small, big');
  });
});

describe("a resources.json", () => {
  const share = (min: unknown, fraction: number, max: unknown) => ({ min, fraction, max });
  const text = JSON.stringify({
    f16: {
      a: {
        cpus: share(1, 0.3, 99),
        memory: share("1 GB", 0.5, "99 GB"),
        retry_strategy: { memory: { strategy: "add", operand: "10 GB" } },
      },
      b: { cpus: share(40, 0.1, 50), memory: share("1 GB", 0.9, "2 GB") },
    },
    default: { a: { cpus: share(3, 0.01, 8) } },
  });

  it("gives each process its share of the machine, within its bounds and the machine's", () => {
    const { memory, groupOf } = imported(text, { profile: "f16", ...MACHINE });
    expect(memory("a")).toEqual([15.5 * GB, 25.5 * GB, 31 * GB]);
    expect(groupOf("a").resources.cpus).toBe(4);
    expect(groupOf("b").resources).toMatchObject({ cpus: 16, memoryMiB: 2 * GB });
  });

  it("picks the profile that is named for the machine, or else the default", () => {
    expect(imported(text, MACHINE).groupOf("a").resources.cpus).toBe(4);
    expect(imported(text, { cpus: 16, memoryMiB: 64 * GB }).groupOf("a").resources.cpus).toBe(3);
  });
});

describe("bad input", () => {
  it.each([
    ["process {\n withName: a {\n}", 'f:1: this "{" is never closed'],
    ["process {\n}\n}", 'f:3: unexpected "}"'],
    ["process {\n queue = 'a\n}", "f:2: this string is never closed"],
    ["\n/* a", "f:2: this comment is never closed"],
    ["process {\n withName a { cpus = 1 } }", "f:2: expected withName: NAME { ... }"],
    ["process {\n cpus =\n memory = 1.GB }", "f:2: cpus has no value"],
    ["process {\n memory = 2.XB }", 'f:2: memory cannot be "2.XB"'],
    [
      `process {\n memory = 1.GB\n ${strategy("multiply", "2")} }`,
      'f:3: retry_strategy.memory.strategy cannot be "multiply"',
    ],
    ["process {\n withName: '(' { cpus = 1 } }", 'f:2: "(" is not a regular expression'],
    ["", "f:1: has no process settings"],
    [`a ${"{".repeat(100_000)}`, "f:1: brackets are nested more than 100 deep"],
    ['{"default": {\n"a": {}\n"b": {}}}', 'f:3: a comma is missing before "b"'],
    ['{"default": {"a": {\n"cpus": {"min": 1, "max": 2}}}}', "f:2: cpus has no fraction"],
    ['{"f2": {}}', 'there is no profile "default"; give --profile with one of: f2'],
  ])("is refused with its line (%#)", (text, message) => {
    expect(() => imported(text)).toThrow(message);
  });

  it("is imported or refused, whatever is cut from a file or put into it", () => {
    const files = fc.constantFrom(
      `process {\n if (a) { withName: 'a|b' { cpus = 2\n memory = 1.GB\n ${strategy("add", "1.GB")} } }\n ext.retry_codes = [1, 2] }`,
      '{"default": {"a": {"cpus": {"min": 1, "fraction": 0.5, "max": 2}}}}',
    );
    const piece = fc.constantFrom(
      ..."{}[]()'\"/\\\n;:=,.-!*0",
      "${",
      "if",
      "else",
      "withName",
      "profiles",
      "",
    );
    const edits = fc.array(fc.tuple(fc.nat(200), fc.nat(4), piece), { maxLength: 3 });
    const property = fc.property(files, edits, (file, changes) => {
      const text = changes.reduce(
        (all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut),
        file,
      );
      try {
        imported(text);
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
        expect((error as InputError).problems[0]!.file).toBe("f");
      }
    });
    fc.assert(property, { seed: 3, numRuns: 1000 });
  });

  it("does not arise from comments or layout", () => {
    const words = "process { withName : a { memory = 3.GB ; cpus = 2 } }".split(" ");
    const gap = fc.constantFrom(" ", "\t", " /* } ' */ ", " \\\n");
    const property = fc.property(
      fc.array(gap, { minLength: words.length, maxLength: words.length }),
      (gaps) => {
        const { groupOf } = imported(words.map((word, at) => word + gaps[at]).join(""));
        expect(groupOf("a").resources).toMatchObject({ cpus: 2, memoryMiB: 3 * GB });
      },
    );
    fc.assert(property, { seed: 3, numRuns: 50 });
  });
});

it("prints YAML or JSON, warns on stderr, and exits 2 on a file that it cannot parse", async () => {
  const box = sandbox();
  box.write("a.config", "process {\n withName: a { memory = 2.GB\n cpus = { meta.cpus } } }");
  box.write("b.config", "process {");
  const [yaml, { json }, broken] = await Promise.all([
    box.drover("import", "nextflow", "a.config"),
    box.json("import", "nextflow", "a.config"),
    box.drover("import", "nextflow", "b.config"),
  ]);
  expect(json.presets).toMatchObject([
    { withName: "a", resources: { memory: "2 GB" }, retry: { escalate: "attempt" } },
  ]);
  expect(load(yaml.stdout)).toEqual(json);
  expect(yaml.stderr).toContain("a.config:3: cpus is not carried over");
  expect(broken).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining("b.config:1") });
});

describe.skipIf(!existsSync(FOLDER))("real pipelines", () => {
  const textOf = (name: string) => readFileSync(`${FOLDER}/${name}`, "utf8");

  it("give the attempts that align-DNA's own snapshot records", () => {
    const { ladder } = imported(textOf("align-DNA.F16.config"), MACHINE);
    const snapshot: Record<string, object> = JSON.parse(textOf("align-DNA.F16.expected.json"));
    for (const [selector, resources] of Object.entries(snapshot)) {
      for (const [resource, value] of Object.entries(resources)) {
        const sizes = ladder(selector.replace("withName:", ""));
        const actual = sizes.map(({ cpus, memoryMiB }) =>
          resource === "cpus" ? `${cpus}` : `${memoryMiB / GB} GB`,
        );
        expect(actual, selector).toEqual(
          [1, 2, 3].map((attempt) => (typeof value === "string" ? value : value[attempt])),
        );
      }
    }
  });

  it("all import", () => {
    const names = readdirSync(FOLDER).filter((name) => /\.config$|resources\.json$/.test(name));
    expect(names.filter((name) => imported(textOf(name)).config.presets.length > 1)).toHaveLength(8);
  });
});
