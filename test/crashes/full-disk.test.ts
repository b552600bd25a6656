/** @module-tag long */
import { spawnSync } from "node:child_process";
import { mkdirSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { sandbox } from "../support/drover.js";
import { Load, ONE_NODE } from "./load.js";

it("a full disk stops the runtime with a clear error, and the job finishes once there is free space", async ({
  skip,
}) => {
  const box = sandbox(ONE_NODE);
  mkdirSync(box.stateDir);
  const mounted = spawnSync("mount", ["-t", "tmpfs", "-o", "size=32m", "tmpfs", box.stateDir]).status === 0;
  skip(!mounted, "this user may not mount a tmpfs");
  onTestFinished(() => void spawnSync("umount", ["--lazy", box.stateDir]));
  const load = new Load(box);
  const server = await box.serve();
  const id = await load.start(server.client, 12);

  const filler = join(box.stateDir, "filler");
  const { blocks, bsize } = statfsSync(box.stateDir);
  expect(() => writeFileSync(filler, Buffer.alloc(blocks * bsize))).toThrow("ENOSPC");
  const stopped = await server.finished;
  // The files that a stopping runtime removes must not leave any free space.
  expect(() => writeFileSync(filler, Buffer.alloc(blocks * bsize), { flag: "a" })).toThrow("ENOSPC");
  for (const { status, stderr } of [stopped, await box.drover("wait", id)]) {
    expect(stderr).toMatch(/The disk that holds \S+ is full.*free some space/);
    expect(stderr).not.toMatch(/^\s+at /m);
    expect(status).toBe(3);
  }
  await load.expectNoProcess();

  rmSync(filler);
  await load.expectAllDone((await box.serve()).client);
});
