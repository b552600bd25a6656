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
  "bash -Eeuc 'printf %s {}'",
  "bash -c -o pipefail 'printf %s {}'",
  `"\${BASH}" -c 'printf %s {}'`,
  "cat <(printf %s {})",
  'IFS= read -r x <<< {}; printf %s "$x"',
  "tr -d '\\n' <<!\n{}\n!",
  "[[ ( -n {} ) && a < b ]] && printf %s {}",
])("gives the item as one piece of text in %j", (line) => {
  const { command, isParsedAgain } = withItemVariable(line);
  expect([run(command), isParsedAgain]).toEqual([ITEM, false]);
});

it("takes -c after a script's name for that script's own flag", () => {
  expect(withItemVariable("bash align.sh -c {}").command).toBe('bash align.sh -c "${DROVER_ITEM}"');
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
  "if X=1 command eval {}; then :; fi",
  "[[ 1 -lt {} ]]",
  "printf -v {} x",
  "echo gzip {} | sh > log 2>&1",
  "echo gzip {} | sudo -u ada bash -s -- a",
  "echo gzip {} | env bash -o pipefail",
  "echo gzip {} | ssh -p 22 host",
  "ssh host bash <<< 'gzip {}'",
  "echo gzip {} | at now",
  "source <(echo gzip {})",
  "bash <(echo gzip {})",
  "bash < <(echo gzip {})",
  "flock lock -c 'gzip {}'",
  "sbatch --wrap='gzip {}'",
  "timeout 5 watch ls {}",
])("knows that %j parses the item again", (line) => {
  expect(withItemVariable(line).isParsedAgain).toBe(true);
});

it.each([
  "grep -v {} list",
  "bash run.sh {}",
  "bash < {}",
  "gzip {} && ssh host notify",
  "head -n $((2 * 5)) {}",
  "sed -ne 1p {}",
  "[[ -f {} ]] && ls -lt {}",
  "python train.py eval {}",
  "rsync -e ssh {} host:",
  "ssh host sort < {} > {}.sorted",
  "read -r header < {}",
  "echo $(( $(wc -l < {}) / 4 ))",
  '[ "$(stat -c %s {})" -gt 0 ]',
  "grep bash {} | grep sh",
])("takes any item for %j", (line) => expect(withItemVariable(line).isParsedAgain).toBe(false));

it("takes only plain words where the item is parsed again", () => {
  expect(["007", "in/é-1.txt", "a b", "a[1]", "$x", "a;b", ""].filter(isPlainWord)).toEqual([
    "007",
    "in/é-1.txt",
  ]);
});

it("refuses a here-document that could not expand the item", () => {
  expect(() => withItemVariable("cat <<'END'\n{}\nEND")).toThrow("here-document");
});
