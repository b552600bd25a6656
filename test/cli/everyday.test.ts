/** @module-tag long */
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { pointInTime } from "../../lib/cli/command.js";
import { DROVER, sandbox } from "../support/drover.js";
import { node, served } from "../support/served.js";

const rowsOf = (tsv: string) => {
  const [header, ...rows] = tsv
    .trimEnd()
    .split("\n")
    .map((line) => line.split("\t"));
  return rows.map((row) => Object.fromEntries(header.map((name, at) => [name, row[at]])));
};

describe("on a runtime that is up", () => {
  const lab = served({ localNodes: [node("n1", 4)] });

  it("exec runs awkward items, and the run can be retried, shown, recorded and accounted for", async () => {
    const { box } = lab;
    const files = ["it's here.txt", '=say "$(touch ran)".txt', "missing one.txt"];
    for (const file of files.slice(0, 2)) box.write(file, file);
    const first = await box.drover("exec", "cat {}", ...files, "--memory", "256MB");
    expect([first.status, existsSync(join(box.folder, "ran"))]).toEqual([1, false]);
    expect(first.stdout).toMatch(/cat:2 failed {2}missing one.txt/);

    box.write(files[2], "found");
    const { status, json } = await box.json("retry", "last", "--wait");
    expect([status, json.tasks.map(({ attempts }) => attempts.length)]).toEqual([0, [1, 1, 2]]);
    expect((await box.drover("logs", "cat", `cat=${files[0]}`)).stdout).toBe(files[0]);

    const rows = rowsOf((await box.drover("status", "cat", "--format", "tsv")).stdout);
    expect(rows.map(({ item, cause }) => [item, cause])).toEqual([
      [files[0], "success"],
      [`'${files[1]}`, "success"],
      [files[2], "exit"],
      [files[2], "success"],
    ]);
    const hours = rows.reduce((sum, { runSeconds }) => sum + runSeconds / 3600, 0);
    expect((await box.json("usage", "--by", "job")).json.usage).toMatchObject([
      {
        job: json.id,
        tasks: 3,
        cpuHours: expect.closeTo(hours, 12),
        memoryGiBHours: expect.closeTo(hours / 4, 12),
      },
    ]);

    await box.drover("logs", "last", "--out", "logs");
    expect(readdirSync(join(box.folder, "logs"))).toEqual([
      "cat.0.1.log",
      "cat.1.1.log",
      "cat.2.1.log",
      "cat.2.2.log",
    ]);
    expect(box.read("logs/cat.2.2.log")).toBe("found");

    const again = await box.startWithInput((await box.drover("show", "last")).stdout, "run", "-", "--json")
      .finished;
    expect(JSON.parse(again.stdout)).toMatchObject({
      name: "cat",
      tasks: files.map((item) => ({ item, state: "succeeded" })),
    });
  });

  it("exec takes items from a range or from standard input, and passes the caller's variable", async () => {
    const { box } = lab;
    box.env.SAMPLE = "s 1";
    await box.drover("exec", 'echo "$SAMPLE" $(( 10#{} * 2 )) > n{}', "--range", "08-09", "--env", "SAMPLE");
    expect([box.read("n08"), box.read("n09")]).toEqual(["s 1 16\n", "s 1 18\n"]);
    const { stdout } = await box.startWithInput("#a\r\n\r\n b\r\n", "exec", ": {}", "--items", "-", "--json")
      .finished;
    expect(JSON.parse(stdout).tasks.map(({ item }) => item)).toEqual(["#a", " b"]);
  });

  it.runIf(process.platform === "linux")(
    "tells processor time from run time, and keeps logs in their folder",
    async () => {
      const spin = "while (process.cpuUsage().user < 800_000);";
      await lab.run({
        groups: [{ name: "../busy", command: [process.execPath, "-e", spin] }],
        onEnd: { command: "sleep 0.5; echo $DROVER_JOB_STATE" },
      });
      const [busy, onEnd] = rowsOf((await lab.box.drover("status", "last", "--format", "tsv")).stdout);
      expect(Number(busy.cpuSeconds)).toBeGreaterThan(0.4);
      expect([onEnd.group, onEnd.cpuSeconds < 0.2, onEnd.runSeconds >= 0.5]).toEqual(["onEnd", true, true]);
      const { files } = (await lab.box.json("logs", "last", "--out", "kept")).json;
      expect(files[0].path).toMatch(/^kept\/_\._busy-\w{8}\.0\.1\.log$/);
      expect(lab.box.read(files[1].path)).toBe("succeeded\n");
    },
  );

  it("gives a job the files that the job before it wrote, and reuses nothing that is stale", async () => {
    const { box } = lab;
    const command = "cat made.txt > copy.txt";
    const reader = box.write("reader.yaml", {
      groups: [{ name: "copy", command, inputs: ["made.txt"], outputs: ["copy.txt"] }],
    });
    for (const text of ["first", "second"]) {
      const { id } = await lab.client.submit(
        { groups: [{ name: "make", command: `until rm go; do sleep 0.1; done; echo ${text} > made.txt` }] },
        { folder: box.folder },
      );
      const { json, stderr } = await box.json("submit", reader, "--after", id);
      expect(stderr.includes('there is no file "made.txt" yet')).toBe(text === "first");
      box.write("go", "");
      expect([(await lab.client.wait(json.id)).state, box.read("copy.txt")]).toEqual([
        "succeeded",
        `${text}\n`,
      ]);
    }
  });

  it("warns in retry --wait that the job's file has been edited", async () => {
    const { box } = lab;
    await box.drover("run", box.write("edited.yaml", { groups: [{ name: "a", command: "false" }] }));
    box.write("edited.yaml", { groups: [{ name: "a", command: "true" }] });
    expect((await box.drover("retry", "edited", "--wait")).stderr).toContain("edited.yaml has changed");
  });

  it("completes commands, flags, jobs and groups in bash", async () => {
    await lab.run({ name: "my job", groups: [{ name: "align", command: "true" }] });
    const complete = (...words: string[]) => {
      const script = `drover() { "$NODE" "$DROVER" "$@"; }; eval "$(drover completion bash)"
        COMP_WORDS=(drover "$@") COMP_CWORD=$#; _drover; echo "\${COMPREPLY[*]}"`;
      const env = { ...process.env, NODE: process.execPath, DROVER };
      return execFileSync("bash", ["-c", script, "bash", ...words], { cwd: lab.box.folder, env })
        .toString()
        .trim();
    };
    expect([complete("sta"), complete("jobs", "--only", "f"), complete("retry", "--w")]).toEqual([
      "status",
      "failed",
      "--wait",
    ]);
    expect([complete("why", "my"), complete("logs", "last", "")]).toEqual(["my\\ job", "align"]);
  });
});

it.each([
  [["exec", "gzip {}"], "there are no items"],
  [["exec", "eval ls {}", "a;b"], 'the item "a;b" would be read as code'],
  [["exec", "ls {}", "a", "--range", "1-3"], "cannot go with items"],
  [["exec", "ls {}", "--range", "1..3"], 'range: "1..3" is not a number or a range'],
  [["exec", "true", "--env", "NOT_SET_HERE"], "NOT_SET_HERE is not set"],
  [["exec", "true", "--after", "nightly"], "there is no job nightly"],
  [["submit", "-"], "stdin:1: is empty"],
])("%j is refused before a state folder is made", async (args, words) => {
  const box = sandbox();
  const { status, stderr } = await box.drover(...args);
  expect([status, stderr, existsSync(box.stateDir)]).toEqual([2, expect.stringContaining(words), false]);
});

it("says where it looked for jobs, and takes that from a variable unless a flag is typed", async () => {
  const box = sandbox();
  box.env.DROVER_STATE = "elsewhere";
  expect((await box.drover("jobs")).stdout).toContain(
    `No jobs in ${box.folder}/elsewhere, which does not exist.`,
  );
  box.env.DROVER_ENDPOINT = "not a URL";
  expect((await box.drover("jobs")).stderr).toContain("is not an endpoint");
  expect((await box.drover("jobs", "--state", "typed", "--name", "x")).stdout).toContain(
    `${box.folder}/typed`,
  );
});

it("reads a date in the local zone, and a duration as a time ago", () => {
  expect(pointInTime("2027-01-05")).toBe(new Date(2027, 0, 5).toISOString());
  expect(pointInTime("2027-01-05 14:30")).toBe(new Date(2027, 0, 5, 14, 30).toISOString());
  expect((Date.now() - Date.parse(pointInTime("7d"))) / 86_400_000).toBeCloseTo(7);
  for (const text of ["7", "2027-02-30", "yesterday"]) expect(() => pointInTime(text)).toThrow("Give a date");
});
