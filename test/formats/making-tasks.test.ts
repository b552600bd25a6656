import { describe, expect, it } from "vitest";
import { parseItems } from "../../lib/formats/items.js";
import { readJobFile } from "../../lib/formats/job-file.js";
import { itemAt } from "../../lib/model/job.js";
import { itemSelector } from "../../lib/model/ranges.js";
import { admitJob } from "../../lib/policy/admission/admission.js";
import { api } from "../scheduler/api/support.js";
import { aConfig } from "../support/builders.js";
import { refusalOf, saved } from "../support/files.js";

async function itemsOf(group: object, files: Record<string, string> = {}, defaults?: object) {
  const job = JSON.stringify({ defaults, groups: [{ name: "g", command: "true", ...group }] });
  const { document, locate } = await readJobFile(saved({ "job.yaml": job, ...files }));
  try {
    const { spec } = admitJob(document, {
      config: aConfig(),
      nodes: [],
      caller: { user: "ada", admin: false },
    });
    return Array.from({ length: spec.groups[0]!.itemCount }, (_, at) => itemAt(spec.groups[0]!, at));
  } catch (error) {
    throw locate(error);
  }
}

const valuesOf = async (...given: Parameters<typeof itemsOf>) =>
  (await itemsOf(...given)).map(({ value }) => value).join(" ");

const SHEET = "sample,lane,kind,size\na,1,tumour,1\nb,1,normal,5\na,2,tumour,2\n";

describe("a range", () => {
  it.each([
    ["1-3", "1 2 3"],
    [7, "7"],
    ["1-7:3, 1-7", "1 4 7 2 3 5 6"],
    ["008-011", "008 009 010 011"],
    ["3-1", "3 2 1"],
    ["-2--1, 0", "-2 -1 0"],
  ])("%s makes %s", async (range, values) => {
    expect(await valuesOf({ range })).toBe(values);
  });

  it.each([
    ["1..5", /groups\[0\].range: "1..5" is not a number or a range/],
    ["1-5:0", /"1-5:0" is not a number or a range/],
    ["1-999999999999", /over the limit of 1,000,000 items/],
  ])("%s is refused", async (range, message) => {
    expect(await refusalOf(() => itemsOf({ range }))).toMatch(message);
  });

  it("selects items by value, and numbers as numbers", () => {
    const values = ["a.fq", "b.fq", "0199", "0200", "210", "211"];
    expect(values.filter(itemSelector("a.fq, 200-220:10"))).toEqual(["a.fq", "0200", "210"]);
  });
});

describe("a glob", () => {
  const files = { "b.txt": "", "a (1).txt": "", ".hidden.txt": "", "c.csv": "" };

  it.each([
    ["*.txt", "a (1).txt b.txt"],
    ["./[b-c].{txt,csv}", "b.txt c.csv"],
    ["**/?.csv", "c.csv"],
    [".*", ".hidden.txt"],
  ])("%s makes %s", async (glob, values) => {
    expect(await valuesOf({ itemsFrom: { glob } }, files)).toBe(values);
  });

  it("is refused if it matches nothing", async () => {
    expect(await refusalOf(() => itemsOf({ itemsFrom: { glob: "in/*.txt" } }))).toMatch(
      /itemsFrom: no path matches "in\/\*.txt" \(in group "g"\)/,
    );
  });
});

describe("groupBy", () => {
  it("makes an item for each value, with the columns on which its rows agree", async () => {
    expect(await itemsOf({ itemsFrom: { file: "s.csv", groupBy: ["sample"] } }, { "s.csv": SHEET })).toEqual([
      { value: "a", size: 3, env: { sample: "a", kind: "tumour" } },
      { value: "b", size: 5, env: { sample: "b", lane: "1", kind: "normal", size: "5" } },
    ]);
  });

  it("warns of values that differ only in letter case or Unicode form", () => {
    const { warnings } = parseItems("s.csv", "sample,lane\né,1\ne\u0301,2\nÉ,3\nb,1\n", [], ["sample"]);
    expect(warnings.map(({ line }) => line)).toEqual([3, 4]);
  });

  it.each([
    ["smaple", SHEET, /s.csv: groupBy: there is no column "smaple"; did you mean "sample"/],
    ["kind", `${SHEET}c,1,,1\n`, /^s.csv:5: has no kind to be grouped by/],
  ])("refuses to group by %s", async (column, sheet, message) => {
    const group = { itemsFrom: { file: "s.csv", groupBy: [column] } };
    expect(await refusalOf(() => itemsOf(group, { "s.csv": sheet }))).toMatch(message);
  });
});

describe("a matrix", () => {
  it("runs every item with every combination, with axes from a file and a range", async () => {
    const matrix = { REGION: { file: "r.txt" }, SEED: { range: "1-2" } };
    const items = await itemsOf({ items: ["a", "b"], matrix }, { "r.txt": "x\r\n\r\ny\r\n" });
    expect(items.map(({ value, env }) => value! + env!.REGION + env!.SEED).join(" ")).toBe(
      "ax1 ax2 ay1 ay2 bx1 bx2 by1 by2",
    );
  });

  it("is not inherited by a group that has items of its own", async () => {
    expect(await valuesOf({ range: "1-2" }, {}, { matrix: { X: [1, 2] } })).toBe("1 2");
  });

  it("crosses items that are stored in pages", async () => {
    const { client } = await api();
    const items = ["a", "b", "c", "d", "e"].map((value) => ({ value, env: { PADDING: "x".repeat(30_000) } }));
    const { id } = await client.submit({
      groups: [{ name: "g", command: "true", items, matrix: { N: [1, 2] } }],
    });
    const tasks = await client.tasks({ job: id });
    expect(tasks.map(({ item, env }) => item! + env!.N).join(" ")).toBe("a1 a2 b1 b2 c1 c2 d1 d2 e1 e2");
  });
});
