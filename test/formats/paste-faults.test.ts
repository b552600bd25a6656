import { describe, expect, it } from "vitest";
import { resolveConfig } from "../../lib/config/resolve.js";
import { readConfigFile } from "../../lib/formats/config-file.js";
import { readJobFile } from "../../lib/formats/job-file.js";
import type { InputError } from "../../lib/model/errors.js";
import { admitJob } from "../../lib/policy/admission/admission.js";
import { aConfig } from "../support/builders.js";
import { refusalOf, saved } from "../support/files.js";

const JOB = 'name: j\ngroups:\n  - name: a\n    command: echo hi\n    resources: { memory: "1 GB" }\n';

async function load(text: string) {
  const { document, locate, warnings } = await readJobFile(saved({ "j.yaml": text }));
  try {
    admitJob(document, { config: aConfig(), nodes: [], caller: { user: "ada", admin: false } });
    return warnings.map(({ message }) => message);
  } catch (error) {
    throw locate(error as InputError);
  }
}

describe("a pasted job", () => {
  it.each([
    ["a fence", `\`\`\`yaml\n${JOB}\`\`\`\n`, /^j.yaml:1: .*Markdown code fence/],
    [
      "words and a fence",
      `Here is the job:\n\n\`\`\`yaml\n${JOB}\`\`\`\n`,
      /^j.yaml:3:1: .*Markdown code fence/,
    ],
    ["a closing fence", `${JOB}\`\`\`\n`, /^j.yaml:6:1: .*Markdown code fence/],
    ["a no-break space after the first key", JOB.replace(" ", "\u00A0"), /^j.yaml:1:6: .*no-break space/],
    [
      "a no-break space after a later key",
      JOB.replace("command: ", "command:\u00A0"),
      /^j.yaml:4:13: .*no-break space/m,
    ],
    [
      "a no-break space before a colon",
      JOB.replace("command:", "command\u00A0:"),
      /^j.yaml:4:12: .*no-break space/m,
    ],
    [
      "a no-break space at a line's end",
      JOB.replace("groups:", "groups:\u00A0"),
      /^j.yaml:2:8: .*no-break space/m,
    ],
    [
      "no-break spaces as indentation",
      JOB.replaceAll("  ", "\u00A0\u00A0"),
      /^j.yaml:3:1: .*no-break space/m,
    ],
    ["only no-break spaces", JOB.replaceAll(" ", "\u00A0"), /^j.yaml:1:6: .*no-break space/m],
    ["a zero-width space", JOB.replace("command", "\u200Bcommand"), /^j.yaml:4:5: .*invisible character/m],
    ["curly quotes", JOB.replace('"1 GB"', "“1 GB”"), /^j.yaml:5:26: .*curly quote/m],
    ["a long dash", JOB.replace("-", "–"), /^j.yaml:3:3: .*typographic dash/m],
    ["a full-width colon", JOB.replace("command: ", "command："), /^j.yaml:4:12: .*full-width colon/m],
  ])("with %s is refused with that cause", async (_, text, message) => {
    expect(await refusalOf(() => load(text))).toMatch(message);
  });

  it.each([
    ["echo\u00A0hi", [expect.stringContaining("no-break")]],
    ["echo “hi”", [expect.stringContaining("curly quote")]],
    ['echo "she said “hi\u00A0there”"', []],
    ["|\n      cat <<END\n      ```\n      END", []],
  ])("whose command is %j is accepted, with any warning that is due", async (command, warnings) => {
    expect(await load(JOB.replace("echo hi", command))).toEqual(warnings);
  });
});

it("names the cause in a pasted configuration too", async () => {
  const { document, locate } = readConfigFile(
    saved({ "drover.yaml": "limits:\n  max:\n    cpus:\u00A02\n" }),
  );
  const resolveLocated = () => {
    try {
      resolveConfig(document, "agents");
    } catch (error) {
      throw locate(error as InputError);
    }
  };
  expect(await refusalOf(resolveLocated)).toMatch(/^drover.yaml:3:10: .*no-break space/m);
});
