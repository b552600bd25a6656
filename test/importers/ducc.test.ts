import { existsSync } from "node:fs";
import { load } from "js-yaml";
import { describe, expect, it } from "vitest";
import { resolveConfig } from "../../lib/config/resolve.js";
import { importDucc } from "../../lib/importers/ducc.js";
import { describeClasses } from "../../lib/policy/dispatch/classes.js";
import { sandbox } from "../support/drover.js";

const BASE = "Nodepool top { }\nClass fair { policy FAIR_SHARE; nodepool top; default true }\n";

async function imported(file: string) {
  const { config, warnings } = await importDucc(file);
  return {
    config: resolveConfig(config, "agents"),
    warnings: warnings.map(({ line, message }) => `${line}: ${message}`),
  };
}

/** Imports `text` from line 3 of a file that has one pool and one class. */
function importing(text: string, files: Record<string, string> = {}) {
  const box = sandbox();
  for (const [name, content] of Object.entries(files)) box.write(name, content);
  return imported(box.write("ducc.classes", BASE + text));
}

describe("importDucc", () => {
  it("carries over a class's settings and a user's allotment", async () => {
    const { config, warnings } = await importing(`
      Class a fair { priority 20; weight 5; users ada, bob; debug fair; initialization-cap 2; expand-by-doubling TRUE }
      Class b a { initialization-cap 0; expand-by-doubling false }
      User ada { max-allotment = 360 }`);
    expect(config.classes.slice(1)).toMatchObject([
      {
        tier: 20,
        weight: 5,
        users: ["ada", "bob"],
        debug: "fair",
        initializationCap: 2,
        expandByDoubling: true,
      },
      { tier: 20, default: false, initializationCap: 0, expandByDoubling: false },
    ]);
    expect(config.users[0]).toMatchObject({ name: "ada", allotmentMiB: 360 * 1024 });
    expect(warnings).toEqual([]);
  });

  it("lets fair-share work spill into the pools below its own, and keeps other work in its own", async () => {
    const { config } = await importing(`
      Nodepool mid { nodefile m; parent top }
      Nodepool low { nodefile l; parent mid }
      Class inner fair { nodepool mid }
      Class fixed inner { policy FIXED_SHARE; default true }`);
    expect(config.classes.map(({ clusters }) => clusters)).toEqual([
      ["top", "mid", "low"],
      ["mid", "low"],
      ["mid"],
    ]);
  });

  it("warns once of each thing that it leaves out or reads as DUCC does", async () => {
    const { config, warnings } = await importing(
      [
        "Class a fair { cap 5; abstract = false }",
        "Class b a { }",
        "Nodepool p { nodefile gone.nodes; share-quantum 15 }",
        "User ada { max_allotment.b = 2 }",
      ].join("\n"),
    );
    expect(config.classes.map(({ name }) => name)).toEqual(["fair", "b"]);
    expect(warnings).toEqual([
      expect.stringMatching(/^3: cap is left out: it is obsolete/),
      expect.stringMatching(/^3: abstract = false is imported as true/),
      expect.stringMatching(/^5: share-quantum is left out/),
      expect.stringMatching(/^5: node file "gone.nodes" was not read/),
      expect.stringMatching(/^6: "max_allotment.b" is left out/),
    ]);
  });

  it("says where to start agents, following a node file's imports", async () => {
    const files = { a: "n1 # old\nimport b\n", b: "n2\nimport a\n" };
    expect((await importing("Nodepool p { nodefile a }", files)).warnings).toEqual([
      "3: nodes are not imported: run `drover agent --cluster p` on n1, n2",
    ]);
    await expect(importing("Nodepool p { nodefile a }\nNodepool q { nodefile b }", files)).rejects.toThrow(
      ':4: node "n2" is in both "p" and "q"',
    );
  });

  it.each([
    ["Class fair { }", 'Class "fair" is declared twice, first on line 2'],
    ["Class a a { }", "Class parents loop: a -> a"],
    ["Class a { nodepool top }", 'class "a" has no policy'],
    ["Class a { policy FAIR_SHARE; abstract true }", 'class "a" has no nodepool'],
    ["Class a fair { nodepool tip }", 'there is no nodepool "tip"; did you mean "top"?'],
    ["Class a fair { wieght 1 }", 'a FAIR_SHARE class has no key "wieght"; did you mean "weight"?'],
    [
      "Class a fair { policy RESERVE; default; weight 1 }",
      'a RESERVE class has no key "weight"; it is for FAIR_SHARE',
    ],
    ["Class a fair { weight bob }", 'weight must be a whole number, not "bob"'],
    ["Class a fair { weight 0 }", 'weight of "a": must be a number above 0'],
    ["Class a fair { debug nope }", 'debug of "a": there is no class "nope"'],
    ["Class a fair { default = false }", 'default of "a": "fair" is already the default FAIR_SHARE class'],
    ["Class a fair { abstract true weight 5 }", 'abstract must be true, not "true weight 5"'],
    ["Class a fair { policy RESERVE }", "no RESERVE class is the default"],
    [
      "Class a fair { policy RESERVE; default; priority 10 }",
      '"fair" (FAIR_SHARE) and "a" (RESERVE) share priority 10',
    ],
    ["Nodepool p { }", 'pools "top" and "p" both lack a nodefile'],
    ["Nodepool p { nodefile p; size 1 }", 'a Nodepool has no key "size"'],
    ["User ada { allotment 1 }", 'a User has no key "allotment"'],
  ])("refuses %s at its line", async (text, message) => {
    await expect(importing(text)).rejects.toThrow(`ducc.classes:3: ${message}`);
  });

  it("refuses a file with nothing in it", async () => {
    await expect(importDucc(sandbox().write("f", "# nothing\n"))).rejects.toThrow(
      "has no Class, Nodepool or User",
    );
  });
});

describe("drover import ducc", () => {
  it("prints the same configuration as YAML and as JSON, with warnings on stderr", async () => {
    const box = sandbox();
    box.write("ducc.classes", `${BASE}Class 1e3 fair { cap 1; users no, null }`);
    const [yaml, { json }] = await Promise.all([
      box.drover("import", "ducc", "ducc.classes"),
      box.json("import", "ducc", "ducc.classes"),
    ]);
    expect(yaml).toMatchObject({
      status: 0,
      stderr: expect.stringContaining("ducc.classes:3: cap is left out"),
    });
    expect(json.classes[1]).toEqual({ name: "1e3", parent: "fair", users: ["no", "null"] });
    expect(load(yaml.stdout)).toEqual(json);
  });
});

const SAMPLES = "../shared/data/ducc";

describe.skipIf(!existsSync(SAMPLES))("DUCC's own files", () => {
  it("answers for the shipped file as DuccSchedulerClasses does", async () => {
    const { config, warnings } = await imported(`${SAMPLES}/shipped.classes`);
    const { classes, ...summary } = describeClasses(config);
    expect(summary).toEqual({
      default: "normal",
      defaultFixed: "fixed",
      defaultReserve: "reserve",
      reserveClasses: ["debug", "fixed", "reserve"],
    });
    expect(
      classes.map(({ name, tier, weight, debugClass }) => `${name} ${tier} ${weight} ${debugClass}`),
    ).toEqual([
      "background 10 1 debug",
      "low 10 50 debug",
      "normal 10 100 debug",
      "high 10 200 debug",
      "weekly 10 100 debug",
      "urgent 10 400 debug",
      "standalone 10 150 fixed",
      "fixed 5 100 fixed",
      "debug 7 100 fixed",
      "JobDriver 9 100 fixed",
      "reserve 1 100 fixed",
    ]);
    expect(config.clusters.map(({ name }) => name)).toEqual(["default"]);
    expect(warnings).toEqual([]);
  });

  it.each([
    ["test1", ["npA", "npC", "npD"], /npA\.nodes.*cap is.*max-processes is.*max-machines is/s],
    ["test2", ["npA", "npC", "npD", "npE"], /npA\.nodes/],
  ])("accepts %s, with warnings", async (name, clusters, warned) => {
    const { config, warnings } = await imported(`${SAMPLES}/${name}.classes`);
    expect(config.classes.find((one) => one.name === "normal-npA")?.clusters).toEqual(clusters);
    expect(warnings.join("\n")).toMatch(warned);
  });

  it.each([
    ["test3", "Nodepool parents loop: npA -> npD -> npC -> npA"],
    ["test4", 'Nodepool "npA" is declared twice'],
    ["test5", '"npC" names the unknown parent "npBob"'],
  ])("refuses %s", async (name, message) => {
    await expect(importDucc(`${SAMPLES}/${name}.classes`)).rejects.toThrow(message);
  });
});
