// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these strings are shell commands.
import { execFileSync } from "node:child_process";
import { expect, it } from "vitest";
import { isPlainWord, withItemVariable } from "../../lib/cli/item-placeholder.js";

const ITEM = `a  b'c"d $(echo ran) \`echo ran\`; echo ran * \\ {}`;

const run = (command: string) =>
  execFileSync("bash", ["-e", "-c", command], {
    env: { ...process.env, DROVER_ITEM: ITEM },
    encoding: "utf8",
  });

it.each([
  "printf %s {}",
  "printf %s '{}'",
  'printf %s "{}"',
  "printf %s $'{}'",
  "printf %s ''{}\"\"",
  'printf %s "$(printf %s {})"',
  `printf %s "$(printf %s '{}')"`,
  'printf %s "`printf %s {}`"',
  'printf %s "${UNSET:-{}}"',
  '(x={}; printf %s "$x") 2>&1',
  "# it's a comment\nprintf %s {}",
  ": $((1 + (2 * 3))); printf %s {}",
  "tr -d '\\n' <<END\n{}\nEND\n: \"it's\" {}",
  "tr -d '\\n' <<< {}",
  "sh -c 'printf %s {}'",
  `env bash -ec 'printf %s "{}"'`,
  `sh -c "printf %s '{}'"`,
  "sh -c printf\\ %s\\ {}",
  `sh -c 'sh -c "printf %s {}"'`,
  `sh -c 'printf %s "$1"' sh {}`,
])("gives the item as one piece of text in %j", (line) => {
  const { command, isParsedAgain } = withItemVariable(line);
  expect([run(command), isParsedAgain]).toEqual([ITEM, false]);
});

it("leaves braces alone after a backslash", () => {
  expect(run(withItemVariable("printf %s \\{} {}.gz").command)).toBe(`{}${ITEM}.gz`);
});

it.each([
  "eval echo {}",
  "nice ssh host 'cat {}'",
  "echo $(( {} + 1 ))",
  "(( {} > 1 ))",
  "[[ -n x && {} -eq 1 ]]",
  "echo ${PATH:{}}",
  "list[{}]=1",
  "trap 'rm {}' EXIT",
  "echo gzip {} | sh",
  "bash <<END\ngzip {}\nEND",
  'sh -c "echo $(basename {})"',
  "sh -c 'eval {}'",
])("knows that %j parses the item again", (line) => {
  expect(withItemVariable(line).isParsedAgain).toBe(true);
});

it.each(["grep -v {} list", "bash run.sh {}", "gzip {} && ssh host notify", "head -n $((2 * 5)) {}"])(
  "takes any item for %j",
  (line) => expect(withItemVariable(line).isParsedAgain).toBe(false),
);

it("takes only plain words where the item is parsed again", () => {
  expect(["007", "in/é-1.txt", "a b", "a[1]", "$x", "a;b", ""].filter(isPlainWord)).toEqual([
    "007",
    "in/é-1.txt",
  ]);
});

it("refuses a here-document that could not expand the item", () => {
  expect(() => withItemVariable("cat <<'END'\n{}\nEND")).toThrow("here-document");
});
