import { tmpdir } from "node:os";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { readItems } from "../../lib/formats/items.js";
import { readTable } from "../../lib/formats/table.js";
import { readText } from "../../lib/formats/text.js";
import { refusalOf, SAVED_FORMS, saved } from "../support/files.js";

const TABLE = "name,lane,size\nZoë,007,1.5\nno,002,12\n";
const semicolons = (text: string) => text.replaceAll(",", ";");

const TABLE_FORMS: typeof SAVED_FORMS = [
  ...SAVED_FORMS,
  ["semicolons", semicolons],
  ["tabs", (text) => text.replaceAll(",", "\t")],
  ["decimal commas", (text) => semicolons(text).replace("1.5", "1,5")],
  ["quoted decimal commas", (text) => text.replace("1.5", '"1,5"')],
  ["spaces after commas", (text) => text.replaceAll(",", ", ")],
  ["a header in capitals", (text) => text.replace(/.*/, (header) => header.toUpperCase())],
  ["a header after #", (text) => `#${text}`],
  ["a title", (text) => `Lanes\n${text}`],
  ["titles in a spreadsheet", (text) => `Lanes of run 7,,\nDate,2026-01-05,\n,,\n${text},,\n`],
  ["a title with a comma, over semicolons", (text) => `Lanes, March\n${semicolons(text)}`],
  ["Excel's sep line", (text) => `sep=;\n${semicolons(text)}`],
  ["an empty last column", (text) => text.replaceAll("\n", ",\n")],
];

async function sizesOf(text: string) {
  const table = await readTable(saved({ "t.csv": text }), { columns: ["size"] });
  return table.rows.map((row) => table.number(row, "size"));
}

describe("text", () => {
  it.each([
    [() => readText(`${saved({ a: "" })}.txt`), "a.txt: there is no such file"],
    [() => readText(tmpdir()), "is a folder"],
    [() => readText(saved({ a: "x".repeat(2049) }), 2048), "a: is over the limit of 2 KB"],
    [() => readText(saved({ a: Buffer.from("a\nZoë", "latin1") })), "a:2: is not UTF-8 text"],
    [() => readText(saved({ a: Buffer.from("ab", "utf16le") })), "a:1: holds a NUL byte"],
  ])("is refused with the cause (%#)", async (read, message) =>
    expect(await refusalOf(read)).toContain(message),
  );
});

describe("a table", () => {
  it.each(TABLE_FORMS)("reads the same with %s", async (_, save) => {
    const table = await readTable(saved({ "t.csv": save(TABLE) }), { columns: ["name", "size"] });
    expect(
      table.rows.map((row) => [table.text(row, "name"), table.text(row, "lane"), table.number(row, "size")]),
    ).toEqual([
      ["Zoë", "007", 1.5],
      ["no", "002", 12],
    ]);
  });

  it("gives the line on which each row starts", async () => {
    const table = await readTable(saved({ "t.csv": 'Title\na,b\n\n# note\n"1\n2",3\n4,5\n' }), {
      columns: ["a"],
    });
    expect(table.rows.map(({ line }) => line)).toEqual([5, 7]);
  });

  it("reads an unclear number by the rest of its column", async () => {
    expect(await sizesOf("a;size\nx;1,500\nx;2,5\nx;1.500\nx;\n")).toEqual([1.5, 2.5, 1500, undefined]);
    expect(await sizesOf("a;size\nx;1,500\nx;2.5\n")).toEqual([1500, 2.5]);
  });

  it.each([
    ["", "t.csv: is empty"],
    ["a,b\n1,2\n", 't.csv:1: has no column "size"'],
    ["size,Size\n1,2\n", 't.csv:1: has two columns called "size"'],
    ["a,size\nx,1\nx,1,5\n", "t.csv:3: has 3 cells, and the header has 2"],
    ['a,size\nx,1\n"x,2\nx,3\n', "t.csv:3: has a quote that is never closed"],
    ["a;size\nx;1,500\n", "t.csv:2: size: 1,500 is ambiguous: write 1500 or 1.5"],
    ["a,size\nx,n/a\n", 't.csv:2: size: "n/a" is not a number'],
  ])("refuses %j", async (text, message) => expect(await refusalOf(() => sizesOf(text))).toContain(message));

  it("gives back any cells that were written, whatever separates them", async () => {
    const cell = fc.string({ unit: fc.constantFrom(...'aé1,;\t"#\n ') }).map((text) => `<${text}>`);
    const rows = fc.array(fc.tuple(cell, cell), { minLength: 1 });
    const check = async (written: string[][], delimiter: string) => {
      const lines = written.map((row) =>
        row.map((text) => `"${text.replaceAll('"', '""')}"`).join(delimiter),
      );
      const table = await readTable(saved({ "t.csv": [`x${delimiter}y`, ...lines].join("\n") }), {
        columns: [],
      });
      expect(table.rows.map(({ cells }) => cells)).toEqual(written);
    };
    await fc.assert(fc.asyncProperty(rows, fc.constantFrom(",", ";", "\t"), check), { seed: 1, numRuns: 40 });
  });
});

describe("items", () => {
  it.each(SAVED_FORMS)("in a list read the same with %s", async (_, save) => {
    const { items } = await readItems(saved({ "i.txt": save("Zoë, a.fq\n007\nno\n1.10\n") }));
    expect(items).toEqual(["Zoë, a.fq", "007", "no", "1.10"]);
  });

  it.each(TABLE_FORMS)("in a table read the same with %s", async (_, save) => {
    const { items } = await readItems(saved({ "i.csv": save(TABLE) }), ["lane"]);
    expect(items).toMatchObject([
      { value: "Zoë", size: 1.5, env: { lane: "007" } },
      { value: "no", size: 12, env: { lane: "002" } },
    ]);
  });

  it("take their value from a column called item, and a size of words as a variable", async () => {
    const { items } = await readItems(saved({ "i.csv": "Size,Item,Read group\nlarge,a,1\n" }));
    expect(items).toEqual([{ value: "a", env: { Size: "large", Item: "a", Read_group: "1" } }]);
  });

  it.each([
    ["a.fq,1\nb.fq,2\n", 'i.csv:1: the header\'s cell 1, "a.fq", cannot name a variable'],
    ["a,DROVER_X\n1,2\n", "are reserved"],
    ["a,b\n", "i.csv: has no items"],
    ["a,b\n1,2\n2,5,1\n3,4\n", "i.csv:3: has 3 cells"],
    ["a,size\nx,1\ny,#DIV/0!\n", 'i.csv:3: size: "#DIV/0!" is not a number'],
    ["a,b,size\nx,y,1\nTotal,,1\n", "i.csv:3: looks like a row of totals"],
  ])("refuse %j", async (text, message) => {
    expect(await refusalOf(() => readItems(saved({ "i.csv": text })))).toContain(message);
  });
});
