/** @module-tag long */
import { rmSync, utimesSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { sha256Of } from "../../lib/staging/digests.js";
import { Project } from "../support/projects.js";
import { node, served } from "../support/served.js";

const runtime = served({ localNodes: [node("n1", 8)] });

const first = {
  name: "first",
  command: `head -c 1 data/a.fq >first; echo '{"n":1}' >"$DROVER_OUTPUT"`,
  inputs: ["data/"],
  outputs: ["first"],
  env: { V: "1" },
};
const second = {
  name: "second",
  command: "cp first second",
  inputs: ["first"],
  outputs: ["second"],
  dependsOn: ["first"],
};

async function ranOnce(files = {}) {
  const project = new Project(runtime, { "data/a.fq": "abc", "data/deep/b.fq": "b", ...files });
  return { project, earlier: await project.run([first, second]) };
}

describe("the cache", () => {
  it("reuses tasks after a touch, a move and a change of resources, and publishes their files again", async () => {
    const { project, earlier } = await ranOnce();
    utimesSync(project.path("data/a.fq"), 1000, 1000);
    project.write("run.log", "beside the inputs");
    rmSync(project.path("second"));
    project.move();
    const groups = [{ ...first, resources: { memory: "1 GB" } }, second];
    expect((await project.plan(groups)).cached).toBe(2);

    const { id, cached, tasks } = await project.run(groups);
    const { files } = earlier.tasks[0]!;
    expect(tasks[0]).toMatchObject({
      state: "succeeded",
      cached: true,
      attempts: [],
      output: { n: 1 },
      files,
      reusedFrom: earlier.id,
    });
    expect([cached, project.read("second")]).toEqual([2, "a"]);
    expect((await runtime.client.call("history", { job: id, group: "first", index: 0 })).executions).toEqual(
      [],
    );
  });

  it.each([
    ["the command changed", { command: `${first.command} # new` }, {}],
    ["the shell changed", { shell: ["sh", "-c"] }, {}],
    ["the variable V changed", { env: { V: "2" } }, {}],
    ["the list of outputs changed", { outputs: ["first", { path: "x", optional: true }] }, {}],
    ["the input data/deep/b.fq changed", {}, { "data/deep/b.fq": "c" }],
    ["the input data/new was added", {}, { "data/new": "" }],
    [
      "the input b was added, and the input data/deep/b.fq was removed",
      { inputs: ["data/a.fq", { from: "data/deep/b.fq", as: "b" }] },
      {},
    ],
  ])("says that %s, and stops where the bytes are the same", async (change, keys, files) => {
    const { project } = await ranOnce();
    for (const [name, text] of Object.entries<string>(files)) project.write(name, text);
    const groups = [{ ...first, ...keys }, second];
    expect((await project.plan(groups)).groups[0]?.changes).toEqual([{ change, tasks: 1 }]);
    const report = await project.run(groups);
    expect([report.ran, report.tasks[0]?.change, report.groups[0]?.changes]).toEqual([
      ["first:0"],
      change,
      [{ change, tasks: 1 }],
    ]);
  });

  it("misses if the same values are only nested differently", async () => {
    const project = new Project(runtime);
    const nestings = [
      { items: ["a", "b,c"], chunk: 2 },
      { items: ["a,b", "c"], chunk: 2 },
      { items: ["a,b,c"] },
      { matrix: { X: ["a"], Y: ["b,c"] } },
      { matrix: { X: ["a,b"], Y: ["c"] } },
    ];
    for (const nesting of nestings) {
      const { ran } = await project.run([{ name: "g", command: "touch o", outputs: ["o"], ...nesting }]);
      expect(ran).toEqual(["g:0"]);
    }
  });

  it("runs a task again if its stored output is gone, and then has it again", async () => {
    const { project } = await ranOnce();
    rmSync(project.stored(sha256Of("a")));
    expect((await project.run([first, second])).tasks[0]?.change).toBe(
      "its stored outputs are gone or were edited",
    );
    expect((await project.run([first, second])).ran).toEqual([]);
  });

  it("keeps each user's results apart", async () => {
    const { project } = await ranOnce();
    expect((await project.run([first], {}, { user: "someone-else" })).ran).toEqual(["first:0"]);
    expect((await project.run([first])).ran).toEqual([]);
  });

  it("runs only a new row, and gives a task its index only if that is in its key", async () => {
    const project = new Project(runtime);
    const rows = (...items: string[]) => [
      { name: "g", command: "env | grep -c _INDEX= >$DROVER_ITEM || true", items, outputs: ["$DROVER_ITEM"] },
      { name: "i", command: "echo $DROVER_INDEX >$DROVER_ITEM.i", items, outputs: ["$DROVER_ITEM.i"] },
    ];
    await project.run(rows("a"));
    expect((await project.run(rows("b", "a"))).ran).toEqual(["g:0", "i:0", "i:1"]);
    expect([project.read("a"), project.read("a.i")]).toEqual(["0\n", "1\n"]);
  });

  it("takes none of its own outputs for a glob's items, even that of a source that is gone", async () => {
    const project = new Project(runtime, { "a.txt": "", "b.txt": "" });
    const itemsFrom = { glob: "*.txt" };
    const groups = [
      {
        name: "g",
        itemsFrom,
        command: "cp $DROVER_ITEM $DROVER_ITEM.up.txt",
        inputs: ["$DROVER_ITEM"],
        outputs: ["$DROVER_ITEM.up.txt"],
      },
      { name: "sum", command: "touch sum.txt", outputs: [{ path: "sum.txt" }] },
    ];
    await project.run(groups);
    rmSync(project.path("b.txt"));
    const { ran, tasks } = await project.run(groups);
    expect([ran, tasks.map(({ item }) => item)]).toEqual([[], ["a.txt", undefined]]);
    rmSync(project.path("a.txt"));
    await expect(project.run(groups)).rejects.toThrow("only the job's own outputs match");
  });

  it("obeys cache: false, --rerun and --no-cache", async () => {
    const project = new Project(runtime);
    const file = project.jobFile([
      { name: "frames", command: "echo >$DROVER_ITEM.png", range: "01-04", outputs: ["$DROVER_ITEM.png"] },
      { name: "always", command: "echo >always", outputs: ["always"], cache: false },
    ]);
    const ran = async (...flags: string[]) =>
      (await project.finish((await runtime.box.json("submit", file, ...flags)).json.id)).ran;
    await ran();
    expect(await ran("--rerun", "frames=2-3")).toEqual(["frames:1", "frames:2", "always:0"]);
    expect(await ran("--no-cache")).toHaveLength(5);
    expect((await runtime.box.drover("plan", file, "--rerun", "frames=1")).stdout).toMatch(
      /3 of them would be reused.*frames: a rerun was asked for \(1 task\)/s,
    );
    expect(await runtime.box.drover("run", file, "--rerun", "frames=9")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('has no item "9"'),
    });
  });
});

describe("--resume", () => {
  const each = (name: string, items: string[], more = {}) => ({
    name,
    command: `echo "\\"$DROVER_JOB\\"" >"$DROVER_OUTPUT"`,
    matrix: { S: items },
    ...more,
  });
  const pipeline = (items: string[], last = "true") => [
    each("a", items),
    each("b", items, { dependsOn: [{ group: "a", mode: "match", keys: ["S"] }] }),
    { name: "last", command: last, dependsOn: ["b"] },
  ];

  it("keeps unchanged successes by their items, with their outputs, through several jobs", async () => {
    const project = new Project(runtime);
    const one = await project.run(pipeline(["x", "y"], "false"));
    const two = await project.run(pipeline(["x", "y"]), { resume: one.id });
    expect(two.ran).toEqual(["last:0"]);
    expect((await project.plan(pipeline(["new", "x", "y"]), { resume: two.id })).cached).toBe(4);
    const three = await project.run(pipeline(["new", "x", "y"]), { resume: two.id });
    expect(three.ran).toEqual(["a:0", "b:0", "last:0"]);
    expect(three.tasks[1]).toMatchObject({ cached: true, output: one.id, reusedFrom: one.id });
  });

  it("runs a task again if it lost a parent, or if a parent runs again", async () => {
    const project = new Project(runtime);
    const { id: resume } = await project.run(pipeline(["x", "y"]));
    expect((await project.run(pipeline(["x"]), { resume })).ran).toEqual(["last:0"]);
    expect((await project.run(pipeline(["x", "y"]), { resume, rerun: ["a=y"] })).ran).toEqual([
      "a:1",
      "b:1",
      "last:0",
    ]);
  });

  it("keeps a task after a cached parent only if that has the files that it had then", async () => {
    const project = new Project(runtime, { "data/a.fq": "abc" });
    const groups = [
      first,
      { name: "notify", command: "true", dependsOn: ["first"] },
      { ...second, dependsOn: ["notify"] },
    ];
    const { id: resume } = await project.run(groups);
    expect((await project.run(groups, { resume })).ran).toEqual([]);
    project.write("data/a.fq", "xyz");
    await project.run(groups);
    expect((await project.run(groups, { resume })).ran).toEqual(["notify:0"]);
  });

  it("is what retry points to when the job file has changed", async () => {
    const project = new Project(runtime);
    const { id } = (await runtime.box.json("run", project.jobFile([{ name: "g", command: "flase" }]))).json;
    project.jobFile([{ name: "g", command: "true" }]);
    expect((await runtime.box.drover("retry", id)).stderr).toMatch(
      new RegExp(`job.yaml has changed.*--resume ${id}`),
    );
  });
});
