import { describe, expect, it } from "vitest";
import { readItems } from "../../lib/formats/items.js";
import { sandbox } from "../support/drover.js";
import { refusalOf, SAVED_FORMS, saved } from "../support/files.js";

async function read(text: string | Buffer, mentioned: string[] = [], name = "s.csv") {
  const { items, lines, warnings } = await readItems(saved({ [name]: text }), mentioned);
  const [first] = items;
  const env = typeof first === "string" ? undefined : first?.env;
  return { items, env, lines, warnings: warnings.map(({ line, message }) => `${line}: ${message}`) };
}

describe("a header", () => {
  it.each([
    ["GEO_Accession (exp)", "GEO_Accession_exp"],
    ["Conc. (ng/ul)", "Conc_ng_ul"],
    ["Sample.Name", "Sample_Name"],
    ["*organism", "organism"],
    ["characteristics[cell type]", "characteristics_cell_type"],
    ["260/280", "_260_280"],
    ["10x version", "_10x_version"],
    ["Échantillon", "Echantillon"],
    ["样本", "COLUMN_2"],
    ["_as - before_", "_as_before_"],
  ])("%s becomes the variable %s", async (title, variable) => {
    expect(await read(`run,${title}\nr1,7\n`)).toMatchObject({
      env: { run: "r1", [variable]: "7" },
      warnings: [],
    });
  });

  it("may leave the row numbers of R or pandas unnamed", async () => {
    const { items } = await read('"","sample","lane"\n"1","a",2\n');
    expect(items).toEqual([{ value: "a", env: { COLUMN_1: "1", sample: "a", lane: "2" } }]);
  });

  it.each([
    "a,x_1.fq.gz\nb,y_1.fq.gz\n",
    "a,raw/x\nb,raw/y\n",
    "a,12\nb,7\n",
    "a,2026-01-05\nb,2026-02-06\n",
  ])("is found missing from %j", async (text) =>
    expect(await refusalOf(() => read(text))).toContain("a table starts with a header"),
  );

  it("of two rows is refused if the job uses the lower one, and otherwise draws a warning", async () => {
    const text = "Details,,Values\nsample,fastq,depth\na,a.fq,30\n";
    expect(await refusalOf(() => read(text, ["fastq"]))).toMatch(
      /^s.csv:1: column 2 has no name, and the job's \$fastq is named in the row below/,
    );
    expect((await read(text)).warnings).toEqual([expect.stringContaining("if the header takes two rows")]);
  });

  it("with a row of units below it draws a warning", async () => {
    expect((await read("sample,length\n,bp\na,150\n")).warnings).toEqual([
      `2: this row has no "sample", so its task's DROVER_ITEM is empty`,
    ]);
  });

  it("that looks like data is believed if the job uses it", async () => {
    expect((await read("gene,2025\ng,7\n", ["gene"])).env).toEqual({ gene: "g", _2025: "7" });
  });

  it("makes a .txt file a table only if the job uses one of its columns", async () => {
    const text = "run_accession\tfastq_ftp\nERR1\tx\n";
    expect((await read(text, ["fastq_ftp"], "s.txt")).env).toEqual({ run_accession: "ERR1", fastq_ftp: "x" });
    expect((await read(text, ["other"], "s.txt")).items).toHaveLength(2);
    expect((await read(text, ["fastq_ftp", "DROVER_ITEM"], "s.txt")).items).toHaveLength(2);
  });
});

describe("columns with like names", () => {
  const ALIKE = "Run,Sample Name,sample_name\nr,a,b\n";
  const SAME = "Run,note,note,size,size\nr,a,b,1,1\n";

  it("keep their own spellings", async () => {
    expect(await read(ALIKE, ["sample_name"])).toMatchObject({
      env: { Run: "r", Sample_Name: "a", sample_name: "b" },
      warnings: [],
    });
  });

  it("are left unset, with a warning, if they differ and share a variable", async () => {
    const { env, warnings } = await read(SAME, ["Run"]);
    expect(env).toEqual({ Run: "r", size: "1" });
    expect(warnings).toEqual([
      '1: columns 2 and 3, "note" and "note", would both be $note, so it is not set',
    ]);
  });

  it.each([
    [ALIKE, "SAMPLE_NAME"],
    [SAME, "note"],
  ])("in %j are refused if the job uses $%s", async (text, variable) => {
    expect(await refusalOf(() => read(text, [variable]))).toContain(
      `s.csv:1: $${variable} could mean either of columns 2 and 3`,
    );
  });
});

describe("an Illumina sample sheet", () => {
  const SHEET = "[Header]\nDate,1/5/2026\n\n[Reads]\n151\n\n[Data]\nLane,Sample_ID,index\n1,S1,ACGT\n";

  it.each<(typeof SAVED_FORMS)[number]>([
    ...SAVED_FORMS,
    ["padding", (text) => text.replace(/^(\[\w+\]|)$/gm, "$1,,")],
    ["semicolons", (text) => text.replaceAll(",", ";").replaceAll("]", "];;")],
    ["quotes", (text) => text.replace(/[^,\n]+/g, '"$&"')],
    ["a long header", (text) => text.replace("151\n", "key,value\n".repeat(150))],
    [
      "version 2's sections",
      (text) => `${text.replace("[Data]", "[BCLConvert_Data]")}\n[Cloud_Data]\nSample_ID,P\nS1,p\n`,
    ],
  ])("gives its data section with %s", async (_, save) => {
    expect((await read(save(SHEET))).items).toEqual([
      { value: "S1", env: { Lane: "1", Sample_ID: "S1", index: "ACGT" } },
    ]);
  });

  it("keeps its line numbers", async () => expect((await read(SHEET)).lines).toEqual([9]));

  it("is refused if no section holds data", async () => {
    expect(await refusalOf(() => read("[a]\nx,y\n[b]\nx,y\n"))).toContain(
      "has the sections [a], [b], but no [Data]",
    );
  });
});

describe("a size", () => {
  it.each(["NA", "n/a", "NaN", "#N/A", "null", "None", "-", ".", ""])(
    "of %j means that the row has none",
    async (cell) => {
      const { items, warnings } = await read(`sample,size\na,12\nb,${cell}\n`);
      expect([items[1], warnings]).toEqual([{ value: "b", env: { sample: "b", size: cell } }, []]);
      expect(items[0]).toMatchObject({ size: 12 });
    },
  );

  it("that is some other word draws one warning", async () => {
    expect((await read("sample,size\na,12\nb,tbd\nc,big\n")).warnings).toEqual([
      '3: size "tbd" is not a number, so this row and 1 other have no size',
    ]);
  });
});

describe("a column named like a variable of the shell", () => {
  it.each(["PATH", "PWD", "IFS", "TMPDIR", "PS1"])(
    "is renamed if it is %s, and refused if the job uses that",
    async (name) => {
      const text = `SAMPLE,${name}\na,raw/a.bam\n`;
      const { env, warnings } = await read(text);
      expect(env).toEqual({ SAMPLE: "a", [`COLUMN_${name}`]: "raw/a.bam" });
      expect(warnings).toEqual([expect.stringContaining(`so it is $COLUMN_${name} instead`)]);
      expect(await refusalOf(() => read(text, [name]))).toContain(`would replace the shell's own $${name}`);
    },
  );

  it.each([
    ["LANG", "fr"],
    ["HOME", "/scratch/a"],
    ["PATH", "/opt/v2/bin:/usr/bin"],
  ])("may set %s to %s, with a warning", async (name, value) => {
    expect(await read(`SAMPLE,${name}\na,${value}\n`, [name])).toMatchObject({
      env: { [name]: value },
      warnings: [expect.stringContaining(`replaces $${name}`)],
    });
  });

  it("leaves the task its programs, and the user is told", async () => {
    const box = sandbox();
    box.write("s.csv", "SAMPLE,PATH\na,raw/a.bam\n");
    const command = 'basename "$COLUMN_PATH" > out';
    const { status, stderr } = await box.run({ groups: [{ name: "a", itemsFrom: "s.csv", command }] });
    expect([status, box.read("out")]).toEqual([0, "a.bam\n"]);
    expect(stderr).toContain('s.csv:1: the column "PATH"');
  });
});

it("runs a table of 100,000 rows, each with its own variables", { tags: "long" }, async () => {
  const box = sandbox();
  const rows = Array.from({ length: 100_000 }, (_, at) => `s${at},raw/s${at}_R1.fq.gz,raw/s${at}_R2.fq.gz`);
  box.write("s.csv", ["sample,fastq_1,fastq_2", ...rows].join("\n"));
  // A process for every row would take minutes, so each task stops at its first item.
  const command = 'echo "$sample,$fastq_1,$fastq_2" >>seen; exit 1';
  await box.run({ groups: [{ name: "a", itemsFrom: "s.csv", chunk: 1000, command }] });
  expect(box.read("seen").trim().split("\n").sort()).toEqual(rows.filter((_, at) => at % 1000 === 0).sort());
});

it.each([
  ["s.xlsx", "PK", "s.xlsx: is a spreadsheet: save its sheet as CSV"],
  ["s.csv.gz", "\x1f", "s.csv.gz: is compressed: unpack it first"],
  ["s.txt", "```\na\n```\n", "s.txt:1: starts with a Markdown code fence"],
])("refuses %s with its cause", async (name, text, message) => {
  expect(await refusalOf(() => read(text, [], name))).toContain(message);
});
