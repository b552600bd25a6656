/** @module-tag long */

import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { findProgram } from "../../lib/agent/system.js";
import { sandbox } from "../support/drover.js";

/** Copies an example into a sandbox. The function that it returns runs a job there, and counts what ran by group. */
function example(name: string) {
  const box = sandbox({ localNodes: [{ name: "n1", cpus: 8, memory: "8 GB" }] });
  const place = { folder: join(box.folder, name) };
  cpSync(join("examples", name), place.folder, { recursive: true });
  const path = (file: string) => join(place.folder, file);
  const run = async (file = "job.yaml", ...flags: string[]) => {
    const { json } = await box.json("run", path(file), "--state", path(".drover"), ...flags);
    expect(json).toMatchObject({ state: "succeeded", warnings: [] });
    const ran: Record<string, number> = {};
    for (const { group, attempts } of json.tasks) if (attempts.length > 0) ran[group] = (ran[group] ?? 0) + 1;
    return ran;
  };
  const edit = (file: string, from: string, to: string) =>
    writeFileSync(path(file), readFileSync(path(file), "utf8").replace(from, to));
  return { place, path, run, edit };
}

const hasTools = ["bwa", "samtools", "bcftools", "wgsim"].every((name) =>
  findProgram(name, process.env.PATH),
);

it.skipIf(!hasTools)("the sequencing example calls variants, and then runs only what changed", async () => {
  const { place, path, run, edit } = example("sequencing");
  const summary = () => readFileSync(path("summary.tsv"), "utf8").trim().split("\n");
  await run("simulate.yaml");
  expect(await run()).toEqual({ index: 1, regions: 1, align: 4, merge: 2, call: 6, summary: 1 });
  expect(summary()).toEqual(Array(6).fill(expect.stringMatching(/^(normal|tumour)\.chr[123]\t *[1-9]\d*$/)));

  edit("job.yaml", "done >summary.tsv", "done | sort -r >summary.tsv");
  expect(await run()).toEqual({ summary: 1 });

  execFileSync("find", [place.folder, "-name", ".drover", "-prune", "-o", "-exec", "touch", "{}", "+"]);
  rmSync(path("vcf"), { recursive: true });
  renameSync(place.folder, `${place.folder}-moved`);
  place.folder += "-moved";
  expect(await run()).toEqual({});
  expect(readdirSync(path("vcf"))).toHaveLength(6);

  edit("sheet.csv", "\n", "\ncontrol,1,data/control.1_1.fq,data/control.1_2.fq\n");
  expect(await run()).toEqual({ align: 1, merge: 1, call: 3, summary: 1 });
  expect(summary()).toHaveLength(9);
});

it("the render example renders 21 frames again, and encodes only if their bytes changed", async () => {
  const { path, run, edit } = example("render");
  // The renderer reads a file that it does not declare, so that the same frames can come out differently.
  writeFileSync(path("noise"), "");
  edit("job.yaml", "scene.svg >", `scene.svg ${path("noise")} >`);
  expect(await run()).toEqual({ frames: 600, encode: 1 });
  expect(await run("job.yaml", "--rerun", "frames=200-220")).toEqual({ frames: 21 });
  writeFileSync(path("noise"), "noise\n");
  expect(await run("job.yaml", "--rerun", "frames=200-220")).toEqual({ frames: 21, encode: 1 });
  expect(readFileSync(path("film.txt"), "utf8").match(/noise/g)).toHaveLength(21);
});
