import { readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { openStateFolder } from "../../lib/embedded/disk/state-folder.js";
import { FORMAT } from "../../lib/store/table.js";
import { type Sandbox, sandbox } from "../support/drover.js";
import { disguise } from "./disguise.js";
import { filesIn, readFixtures } from "./fixture.js";
import { exportTable, importTable } from "./table.js";

const [fixture] = readFixtures().slice(-1);

const KINDS_OF_DAMAGE = {
  missing: (path: string) => rmSync(path),
  emptied: (path: string) => truncateSync(path, 0),
  halved: (path: string) => truncateSync(path, statSync(path).size >> 1),
  garbled(path: string) {
    const bytes = readFileSync(path);
    bytes[bytes.length >> 1] ^= 0x40;
    writeFileSync(path, bytes);
  },
};

function fileIn({ stateDir }: Sandbox, part: string) {
  return join(stateDir, "db", readdirSync(join(stateDir, "db")).find((name) => name.includes(part)) ?? part);
}

/** Returns the fixture after one more write and an orderly close. */
async function closedFolder() {
  const box = sandbox();
  fixture.copyTo(box);
  const { database, close } = await openStateFolder(box.stateDir);
  database.put("note", "x".repeat(100));
  await close();
  return box;
}

async function expectRefusal(box: Sandbox, command: string[], message: RegExp) {
  const { status, stderr } = await box.drover(...command);
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(status).toBe(3);
}

describe("a damaged state folder is refused untouched", () => {
  const cases = ["CURRENT", "MANIFEST", ".ldb", ".log"].flatMap((part) =>
    Object.keys(KINDS_OF_DAMAGE).map((harm) => [part, harm]),
  );
  it.each(cases)("with its %s %s", async (part, harm) => {
    const box = await closedFolder();
    KINDS_OF_DAMAGE[harm](fileIn(box, part));
    const before = filesIn(box.stateDir);
    await expect(openStateFolder(box.stateDir)).rejects.toThrow(/is damaged: db\/.*Restore it/);
    expect(filesIn(box.stateDir)).toEqual(before);
  });

  it("wherever its manifest is cut", async () => {
    const box = await closedFolder();
    const manifest = fileIn(box, "MANIFEST");
    for (let size = statSync(manifest).size - 1; size >= 0; size--) {
      truncateSync(manifest, size);
      await expect(openStateFolder(box.stateDir)).rejects.toThrow("is damaged");
    }
  });

  it("by commands that look, store and work", async () => {
    const box = await closedFolder();
    KINDS_OF_DAMAGE.garbled(fileIn(box, ".ldb"));
    const before = filesIn(box.stateDir);
    const job = box.write("job.yaml", fixture.nextJob);
    for (const command of [["jobs"], ["submit", job], ["serve"]])
      await expectRefusal(box, command, /is damaged: db\/\d+\.ldb fails its checksum/);
    expect(filesIn(box.stateDir)).toEqual(before);
  });

  it("when a file is in its place", async () => {
    const box = sandbox();
    box.write(".drover", "my notes");
    for (const command of ["jobs", "serve"])
      await expectRefusal(box, [command], /is a file, not a state folder/);
    expect(box.read(".drover")).toBe("my notes");
  });
});

describe("data of a newer format is refused untouched", () => {
  it("in a state folder", async () => {
    const box = await closedFolder();
    box.write(".drover/format.json", { format: 99 });
    const before = filesIn(box.stateDir);
    for (const command of ["jobs", "serve"])
      await expectRefusal(box, [command], /format 99, from a newer Drover.*Upgrade/);
    expect(filesIn(box.stateDir)).toEqual(before);
  });

  it("in a table's item, while the other jobs can still be read", async () => {
    const box = sandbox();
    const { failed, finished } = fixture.jobs;
    const items = fixture.items.map((item) =>
      item.pk.S === `JOB#${failed}` ? { ...item, format: { N: `${FORMAT + 1}` } } : item,
    );
    await importTable(box.stateDir, items);
    disguise(box, Date.parse(fixture.recordedAt));
    for (const verb of ["status", "retry"]) {
      const { status, stderr } = await box.drover(verb, failed);
      expect(stderr).toMatch(/^error: .*format \d+, from a newer Drover.*Upgrade/);
      expect(status).toBe(2);
    }
    expect((await box.json("status", finished)).json.state).toBe("succeeded");
    expect(await exportTable(box.stateDir)).toEqual(items);
  });
});
