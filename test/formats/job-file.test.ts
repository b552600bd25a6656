import { basename } from "node:path";
import fc from "fast-check";
import { dump } from "js-yaml";
import { describe, expect, it } from "vitest";
import { resolveConfig } from "../../lib/config/resolve.js";
import { readConfigFile } from "../../lib/formats/config-file.js";
import { readJobFile } from "../../lib/formats/job-file.js";
import { parseYaml } from "../../lib/formats/yaml.js";
import { InputError } from "../../lib/model/errors.js";
import { admitJob } from "../../lib/policy/admission/admission.js";
import { aConfig } from "../support/builders.js";
import { refusalOf, SAVED_FORMS, saved } from "../support/files.js";

async function load(files: Parameters<typeof saved>[0], env?: Record<string, string>, config = aConfig()) {
  const { document, locate } = await readJobFile(saved(files), { env });
  try {
    return admitJob(document, { config, nodes: [], caller: { user: "ada", admin: false } }).spec;
  } catch (error) {
    throw error instanceof InputError ? locate(error) : error;
  }
}

const GROUP = "groups:\n  - name: a\n    command: x\n";

describe("a job file", () => {
  const JOB =
    "groups:\n  - name: Zoë\n    command: |\n      a\n      b\n    resources:\n      cpus: 0.5\n      memory: 1.5 GB\n";
  const JSON_JOB = {
    groups: [{ name: "Zoë", command: "a\nb\n", resources: { cpus: 0.5, memory: "1.5 GB" } }],
  };

  it.each<(typeof SAVED_FORMS)[number]>([
    ...SAVED_FORMS,
    ["decimal commas", (text) => text.replaceAll(".", ",")],
    [
      "anchors and merge keys",
      (text) =>
        `defaults: { resources: &r { cpus: 0.5, memory: 1 GB } }\n${text.replace("cpus: 0.5", "<<: *r")}`,
    ],
    ["document markers", (text) => `---\n${text}---\n`],
    ["an empty section", (text) => `defaults:\n  # chunk: 2\n${text}`],
    ["JSON with tabs", () => JSON.stringify(JSON_JOB, null, "\t")],
    ["JSON with comments", () => `// a "job\n${JSON.stringify(JSON_JOB).replace("[", "[ /* one\n */")}`],
  ])("reads the same with %s", async (_, save) => {
    expect(await load({ "run.yaml": save(JOB) })).toMatchObject({
      name: "run",
      groups: [{ name: "Zoë", command: "a\nb\n", resources: { cpus: 0.5, memoryMiB: 1536 } }],
    });
  });

  it.each([
    "007",
    "no",
    "1.10",
    "1e3",
    "0x1F",
    "True",
    "null",
    "~",
    "-0",
    "2026-01-05",
    "12345678901234567890",
    "5",
    "true",
  ])("keeps %s as typed", async (typed) => {
    const text = `groups:\n- { name: T, command: [T, T], env: { A: T }, items: [T, { value: T }] }\n- { name: b, command: x, matrix: { A: [T] }, dependsOn: [T] }`;
    expect((await load({ "j.yaml": text.replace(/\bT\b/g, typed) })).groups).toMatchObject([
      {
        name: typed,
        command: [typed, typed],
        env: { A: typed },
        items: [{ value: typed }, { value: typed }],
      },
      { matrix: [["A", [typed]]], dependsOn: [{ group: 0 }] },
    ]);
  });

  it("keeps JSON's numbers and links as typed, and reads a number where one is wanted", async () => {
    const text =
      '{"groups":[{"name":"a","command":"get https://a/*b*/","env":{"V":1.10},"resources":{"cpus":2.0}}]}';
    expect((await load({ "j.json": text })).groups).toMatchObject([
      { command: "get https://a/*b*/", env: { V: "1.10" }, resources: { cpus: 2 } },
    ]);
  });

  it("lets --env win over defaults and groups", async () => {
    const text = `defaults: { env: { A: d, B: d, C: } }\n${GROUP}    env: { A: g }\n`;
    const { groups } = await load({ "j.yaml": text }, { A: "1", B: "2" });
    expect(groups[0]?.env).toEqual({ A: "1", B: "2", C: "" });
    expect(await refusalOf(() => load({ "j.yaml": text }, { DROVER_A: "1" }))).toMatch(
      /^--env DROVER_A: .* reserved$/,
    );
  });

  it("reads itemsFrom beside the job file, in defaults too, and lists the files read", async () => {
    const files = { "j.yaml": `defaults: { itemsFrom: i.txt }\n${GROUP}`, "i.txt": "a\nb\n" };
    expect((await load(files)).groups[0]?.items).toEqual([{ value: "a" }, { value: "b" }]);
    expect((await readJobFile(saved(files))).filesRead.map((file) => basename(file))).toEqual([
      "j.yaml",
      "i.txt",
    ]);
  });

  it("may take the chunk for a long list from a preset", async () => {
    const config = resolveConfig({ presets: [{ withName: "a", chunk: 100 }] }, "agents");
    const files = { "j.yaml": `${GROUP}    itemsFrom: i.txt\n`, "i.txt": "a\n".repeat(100_001) };
    expect((await load(files, {}, config)).groups[0]?.tasks).toBe(1001);
  });

  it("spells a column as the command does too, but leaves the shell's own variables alone", async () => {
    const text = "groups: [{ name: a, command: echo $SAMPLE $PATH, itemsFrom: i.csv }]";
    const { groups } = await load({ "j.yaml": text, "i.csv": "Sample,path\na,b\n" });
    expect(groups[0]?.items?.[0]?.env).toEqual({ Sample: "a", SAMPLE: "a", path: "b" });
  });

  it("names the group of each problem when an item file is missing too", async () => {
    const text = `${GROUP}    itemsFrom: no.txt\n  - { name: b, command: x, items: [] }`;
    const lines = (await refusalOf(() => load({ "j.yaml": text }))).split("\n");
    expect(lines.map((line) => /in group "(.)"\)$/.exec(line)?.[1])).toEqual(["a", "b"]);
  });

  it("gives every problem its line and column, in the file's order", async () => {
    const text = `${GROUP}    dependsOn: [x, "y"]\n  - name: b\n    chunk: 0\n  - name: c\nprioity: 1\n`;
    const lines = (await refusalOf(() => load({ "j.yaml": text }))).split("\n");
    expect(lines.map((line) => line.split(": ", 2).join(" "))).toEqual([
      "j.yaml:4:17 groups[0].dependsOn[0]",
      "j.yaml:4:20 groups[0].dependsOn[1]",
      "j.yaml:6:5 groups[1].chunk",
      "j.yaml:7:5 groups[2].command",
      "j.yaml:8:1 prioity",
    ]);
  });

  const bomb = Array.from(
    { length: 20 },
    (_, at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}, *a${at}]`,
  ).join("\n");
  it.each([
    ["an empty file", "# nothing\n", "j.yaml:1: is empty"],
    ["a list", "- a\n", "j.yaml:1: is not a job"],
    ["bad syntax", `${GROUP}    env: {a\n  b`, "j.yaml:5:3: is not valid YAML or JSON"],
    ["a key given twice", `${GROUP}    command: y\n`, 'j.yaml:4:5: the key "command" is given twice'],
    ["two documents", `${GROUP}---\n${GROUP}`, "j.yaml:5:1: a second document starts here"],
    ["a glob without quotes", `${GROUP}    items: [*.fq]\n`, "j.yaml:4:13: no anchor"],
    [
      "a command that YAML reads as a tag",
      "groups:\n- command: ! grep a b\n",
      'j.yaml:2:12: YAML reads "!" as a tag',
    ],
    ["an anchor that holds itself", "groups: &g [*g]\n", "j.yaml:1:13: no anchor"],
    [
      "items with nothing in them",
      `${GROUP}    items:\n`,
      "j.yaml:4:5: groups[0].items: must be a list, not nothing",
    ],
    [
      "a missing item list",
      `${GROUP}    itemsFrom: no.txt\n`,
      "j.yaml:4:5: groups[0].itemsFrom: no.txt: there is no such file",
    ],
    [
      "a bad row",
      `${GROUP}    itemsFrom: i.csv\n`,
      "i.csv:3: groups[0].items[1].size: must be a number above 0",
    ],
    ["a large file", `#${"x".repeat(5 * 2 ** 20)}`, "the limit of 5 MB"],
    ["deep nesting", "[".repeat(100_000), "the limit of 32 levels"],
    ["aliases that multiply", `a0: &a0 x\n${bomb}`, "the limit of 5 MB"],
    ["many aliases", `a: &a x\nb: [${"*a,".repeat(100_001)}]`, "the limit of 100,000 aliases"],
    ["many values", `[${"1,".repeat(1_000_001)}]`, "the limit of 1,000,000 values"],
    [
      "many keys",
      Array.from({ length: 10_001 }, (_, at) => `k${at}: 1`).join("\n"),
      "the limit of 10,000 keys",
    ],
  ])("refuses %s", async (_, text, message) => {
    expect(await refusalOf(() => load({ "j.yaml": text, "i.csv": "a,size\nx,1\ny,0\n" }))).toContain(message);
  });
});

describe("a configuration file", () => {
  const CONFIG =
    "limits:\n  min:\n    cpus: 0.5\n  max:\n    cpus: 0.5\nclusters:\n  - { name: Zoë, version: 1.10 }\n";

  it.each<(typeof SAVED_FORMS)[number]>([
    ...SAVED_FORMS,
    ["decimal commas", (text) => text.replaceAll("0.5", "0,5")],
    ["anchors", (text) => text.replace("min:", "min: &m").replace("max:\n    cpus: 0.5", "max: *m")],
  ])("reads the same with %s", async (_, save) => {
    const { document } = readConfigFile(saved({ "drover.yaml": save(CONFIG) }));
    expect(resolveConfig(document, "agents")).toMatchObject({
      limits: { min: { cpus: 0.5 }, max: { cpus: 0.5 } },
      clusters: [{ name: "Zoë", version: "1.10" }],
    });
  });

  it("may be all comments", async () => {
    expect(readConfigFile(saved({ "drover.yaml": "# clusters:\n" })).document).toEqual({});
  });

  it("carries its scripts, and gives their properties real numbers", async () => {
    const files = {
      "drover.yaml": "selectors: [{ script: a.js, properties: { price: 0.10, id: 007 } }]",
      "a.js": "code",
    };
    const { document, filesRead } = readConfigFile(saved(files));
    expect(document).toEqual({
      selectors: [{ script: "a.js", source: "code", properties: { price: 0.1, id: "007" } }],
    });
    expect(filesRead.map((file) => basename(file))).toEqual(["drover.yaml", "a.js"]);
  });

  it("reports a missing script together with its other faults", async () => {
    const file = saved({ "drover.yaml": "limit: {}\nselectors: [{ script: a.js }]" });
    expect((await refusalOf(() => readConfigFile(file))).split("\n")).toEqual([
      'drover.yaml:1:1: limit: unknown key; did you mean "limits"?',
      "drover.yaml:2:15: selectors[0].script: a.js: there is no such file",
    ]);
  });
});

describe("the YAML reader", () => {
  const read = (text: string) => parseYaml("f", text, (typed) => typed).value;
  const seeded = { seed: 1, numRuns: 300 };

  it("gives back any tree of text that was written as YAML or JSON", () => {
    const { tree } = fc.letrec((tie) => ({
      tree: fc.oneof(
        { maxDepth: 3 },
        fc.string(),
        fc.array(tie("tree")),
        fc.dictionary(fc.string(), tie("tree")),
      ),
    }));
    const check = (value: unknown) =>
      [dump(value), JSON.stringify(value)].every(
        (text) => JSON.stringify(read(text)) === JSON.stringify(value),
      );
    fc.assert(fc.property(tree, check), seeded);
  });

  it("reads any text, or refuses it with a place", () => {
    const piece = fc.constantFrom(
      "a",
      ": ",
      "- ",
      "? ",
      "\n",
      "  ",
      "[",
      "]",
      "{",
      "}",
      ",",
      "&a ",
      "*a ",
      "<<",
      '"',
      "|",
      "---\n",
    );
    const check = (text: string) => {
      try {
        return read(text) !== null;
      } catch (error) {
        return error instanceof InputError && error.problems.every(({ line, column }) => line && column);
      }
    };
    fc.assert(fc.property(fc.string({ unit: piece }), check), { ...seeded, numRuns: 2000 });
  });
});
