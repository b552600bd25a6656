/** @module-tag long */

import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { sandbox, until } from "../support/drover.js";
import { causes } from "../support/served.js";
import { agentsProcessOf } from "./processes.js";

const FILES = 1500;
const CONFIG = { localNodes: [{ name: "n1", cpus: 2, memory: "4 GB" }] };
const listed = (folder: string) => (existsSync(folder) ? readdirSync(folder) : []);

/** Every file holds the number of its attempt, so a mixture of two attempts' files would show. */
const JOB = {
  groups: [
    {
      name: "make",
      command: `for n in $(seq ${FILES}); do echo "$n $DROVER_ATTEMPT" >out/$n; done`,
      outputs: ["out/"],
    },
    {
      name: "use",
      command: "cat out/* | cut -d ' ' -f 2 | uniq -c >seen",
      inputs: ["out/"],
      outputs: ["seen"],
      dependsOn: ["make"],
    },
  ],
};

describe.skipIf(process.platform !== "linux")("kill -9 of the runtime and its agents", () => {
  it("while outputs are stored, published and staged leaves only whole files of the winning attempt", async () => {
    const box = sandbox(CONFIG);
    const [users, scratch] = [join(box.stateDir, "files/users"), join(box.stateDir, "nodes/n1/run")];
    const published = () => listed(join(box.folder, "out"));
    const moments = {
      storing: () => listed(users).flatMap((user) => listed(join(users, user, "contents"))),
      publishing: published,
      staging: () =>
        published().length < FILES
          ? []
          : listed(scratch).flatMap((key) => listed(join(scratch, key, "work/out"))),
    };
    let server = await box.serve();
    const { id } = await server.client.submit(JOB, { folder: box.folder });
    for (const [moment, files] of Object.entries(moments)) {
      const agents = await until(() => agentsProcessOf(server.child.pid));
      while (files().length === 0) await setImmediate();
      process.kill(agents, "SIGKILL");
      await server.stop("SIGKILL");
      expect(files().length, `the kill came during ${moment}`).toBeLessThan(FILES);
      for (const name of published()) expect(box.read(`out/${name}`)).toBe(`${name} 2\n`);
      server = await box.serve();
    }

    await server.client.wait(id);
    const { tasks, warnings } = await server.client.report(id);
    expect([tasks.map(causes), warnings]).toEqual([Array(2).fill(["node-lost", "success"]), []]);
    expect([published().length, box.read("seen").trim()]).toEqual([FILES, `${FILES} 2`]);
    expect((await box.run(JOB)).json.cached).toBe(2);
  });
});

it.for([
  ["publishing", "project", /cannot be written to .*the disk is full/],
  ["storing", ".drover/files", /cannot be stored: the disk is full/],
] as const)(
  "a full disk during %s fails the task, and leaves no partial file and no entry",
  async ([, path, reason], { skip }) => {
    const box = sandbox(CONFIG);
    const mount = join(box.folder, path);
    mkdirSync(mount, { recursive: true });
    skip(
      spawnSync("mount", ["-t", "tmpfs", "-o", "size=1m", "tmpfs", mount]).status !== 0,
      "this user may not mount a tmpfs",
    );
    onTestFinished(() => void spawnSync("umount", ["--lazy", mount]));
    const file = box.write("project/job.yaml", {
      groups: [{ name: "g", command: "head -c 2000000 /dev/zero >big", outputs: ["big"] }],
    });
    await box.serve();

    expect((await box.json("run", file)).json.tasks[0]).toMatchObject({
      state: "failed",
      reason: expect.stringMatching(reason),
    });
    expect([listed(dirname(file)), listed(join(box.stateDir, "files/tmp"))]).toEqual([["job.yaml"], []]);
    execFileSync("mount", ["-o", "remount,size=8m", mount]);
    expect((await box.json("run", file)).json).toMatchObject({ state: "succeeded", cached: 0 });
    expect(box.read("project/big")).toHaveLength(2_000_000);
  },
);
