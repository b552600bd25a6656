import { describe, expect, it } from "vitest";
import { checkLongLists } from "../../lib/formats/long-lists.js";
import { MAX_TASKS } from "../../lib/model/input-limits.js";

const FORMS: [string, (count: number) => string][] = [
  ["in brackets, with a last comma", (count) => `items: [${"a, ".repeat(count)}]`],
  ["with marks in double quotes", (count) => `items: [${'"a,\\",[",'.repeat(count)}]`],
  ["with marks in single quotes", (count) => `items: [${"'a'',]',".repeat(count)}]`],
  ["with apostrophes and comments", (count) => `items: [\n${"it's, # a, b\n".repeat(count)}]`],
  [
    "as JSON mappings",
    (count) => JSON.stringify({ items: Array(count).fill({ value: "a", env: { A: 1, B: 2 } }) }),
  ],
  [
    "a line each",
    (count) => `groups:\n- items:\n${"  - a\n\n  # - b\n".repeat(count)}- name: next\n  command:\n  - run\n`,
  ],
  ["of several lines each", (count) => `items:\n${"- value: |\n    - a\n".repeat(count)}command:\n- run\n`],
  [
    "over two groups",
    (count) => `- items: [${"a,".repeat(50_000)}]\n- items: [${"a,".repeat(count - 50_000)}]`,
  ],
];

describe.each(FORMS)("items listed %s", (_, write) => {
  it("pass at the limit, and are refused at one more", () => {
    expect(() => checkLongLists("job.yaml", write(MAX_TASKS))).not.toThrow();
    expect(() => checkLongLists("job.yaml", write(MAX_TASKS + 1))).toThrow(
      /^job.yaml:\d+:\d+: .*100,000 tasks/,
    );
  });
});

it.each([
  ["a chunked list", `chunk: 2\nitems: [${"a,".repeat(MAX_TASKS + 1)}]`],
  ["a comment", `# items: [${"a,".repeat(MAX_TASKS + 1)}]`],
  ["a list in a command", `command: "echo items: [a, b]"\nitems: [${"a,".repeat(MAX_TASKS)}]`],
  ["a list that never ends", `items: [${"a,".repeat(MAX_TASKS + 1)}`],
])("leaves %s to the parser", (_, text) => {
  expect(() => checkLongLists("job.yaml", text)).not.toThrow();
});
