/** @module-tag long */
import { truncateSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { sandbox } from "../support/drover.js";
import { COST_OF_PARSING, type Cost, expectCheap, measured } from "./cost.js";

const many = (count: number, make: (at: number) => string, between = "") =>
  Array.from({ length: count }, (_, at) => make(at)).join(between);
const group = (keys: string) => `groups:\n- name: a\n  command: run\n  ${keys}\n`;
const laughs = many(24, (at) => `l${at + 1}: &l${at + 1} [${many(9, () => `*l${at}`, ",")}]\n`);

/** Each case is the costliest known file past one limit, with an item file where it needs one. */
type Case = [what: string, limit: string, job: () => string, items?: () => string];

/** These files are within the limits on a file, so they are parsed and cost as much as a legal one. */
const PARSED: Case[] = [
  ["a million short items", "100,000 tasks", () => group(`items: [${"a,".repeat(999_000)}a]`)],
  ["a million items, one a line", "100,000 tasks", () => group(`items:\n${"  - a\n".repeat(870_000)}`)],
  ["330,000 items with a value", "100,000 tasks", () => group(`items: [${"{value: a},".repeat(330_000)}a]`)],
  ["490,000 empty items", "100,000 tasks", () => group(`items: [${"{},".repeat(490_000)}a]`)],
  [
    "100,001 items with variables",
    "100,000 tasks",
    () => group(`items: [${many(100_001, (at) => `{value: v${at}, env: {A: a, B: b}}`, ",")}]`),
  ],
  [
    "the same as JSON",
    "100,000 tasks",
    () =>
      JSON.stringify({
        groups: [
          {
            name: "a",
            command: "run",
            items: Array(100_001).fill({ value: "v", env: { A: 1, B: 2 } }),
          },
        ],
      }),
  ],
  [
    "a million lines of items",
    "100,000 tasks",
    () => group("itemsFrom: items.txt"),
    () => "a\n".repeat(1_000_000),
  ],
  [
    "a table of 150,000 items",
    "100,000 tasks",
    () => group("itemsFrom: items.csv"),
    () => `A\n${"a\n".repeat(150_000)}`,
  ],
  ["150,000 groups", "5,000", () => `groups: [${many(150_000, (at) => `{name: g${at}, command: a}`, ",")}]`],
];

const QUICK: Case[] = [
  [
    "a wide table",
    "32 MB",
    () => group("itemsFrom: items.csv"),
    () => `${many(30, (at) => `C${at}`, ",")}\n${`${"a,".repeat(29)}a\n`.repeat(170_000)}`,
  ],
  [
    "a table of short rows under a wide header",
    "32 MB",
    () => group("itemsFrom: items.csv"),
    () => `${many(900, (at) => `C${at}`, ",")}\n${"a\n".repeat(50_000)}`,
  ],
  ["a long table", "175,000 rows", () => group("itemsFrom: items.csv"), () => "a\n".repeat(2_500_000)],
  [
    "a vast matrix",
    "1,000,000 items",
    () => group(`matrix: {${many(900, (at) => `V${at}: [1, 2, 3]`, ",")}}`),
  ],
  [
    "defaults that every group copies",
    "32 MB",
    () =>
      `defaults: {command: a, env: {A: ${"a".repeat(60_000)}}}\ngroups: [${many(5000, (at) => `{name: g${at}}`, ",")}]`,
  ],
  ["too many values", "1,000,000 values", () => group(`chunk: 9\n  items: [${"a,".repeat(2_500_000)}a]`)],
  ["too many keys", "10,000 keys", () => group(`env: {${many(400_000, (at) => `V${at}: a`, ",")}}`)],
  [
    "too many aliases",
    "100,000 aliases",
    () => group(`chunk: 9\n  items: [&a a, ${"*a,".repeat(990_000)}a]`),
  ],
  ["aliases of aliases", "5 MB", () => `l0: &l0 lol\n${laughs}`],
  ["deep nesting", "32 levels", () => "[".repeat(900_000)],
  ["a long command", "64 KB", () => `groups: [{name: a, command: ${"a".repeat(5_000_000)}}]`],
];

describe.skipIf(process.platform !== "linux")(
  "past a limit, the command refuses by name, and cheaply:",
  () => {
    async function expectRefusal(
      box: ReturnType<typeof sandbox>,
      line: string,
      limit: string,
      what: string,
      bound?: Cost,
    ) {
      const result = await measured(box, ...line.split(" "));
      expect(result.stderr.replace(/\s+/g, " ")).toContain(`limit of ${limit}`);
      expect(result.status).toBe(2);
      expectCheap(result, what, bound);
    }

    async function expectJobRefusal([what, limit, job, items]: Case, bound?: Cost) {
      const box = sandbox();
      box.write("job.yaml", job());
      for (const name of items ? ["items.txt", "items.csv"] : []) box.write(name, items?.());
      await expectRefusal(box, "run job.yaml", limit, what, bound);
    }

    it.each(QUICK)("%s", (...one) => expectJobRefusal(one));
    it.each(PARSED)("%s", (...one) => expectJobRefusal(one, COST_OF_PARSING));

    it.each([
      ["run", "5 MB"],
      ["config check", "5 MB"],
      ["import nextflow", "5 MB"],
      ["import ducc", "5 MB"],
      ["simulate sizing", "256 MB"],
      ["simulate stragglers", "64 MB"],
      ["simulate sharing --cpus 8", "64 MB"],
    ])("%s on a file of a gigabyte", async (command, limit) => {
      const box = sandbox();
      truncateSync(box.write("huge", ""), 2 ** 30);
      await expectRefusal(box, `${command} huge`, limit, command);
    });
  },
);
