// LevelDB silently skips what it cannot read, and then deletes it. So its files are checked before it opens them.
import { closeSync, fsyncSync, openSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hasCode } from "../errors.js";
import { isTableIntact, readManifest, recordsOf } from "./level-files.js";

/** This file names the newest log, and gives its length at the last orderly close. */
const SEAL_FILE = "SEAL";
/** Every table's size is checked, but only this much of their content, newest first, so that opening is quick. */
const CHECKED_TABLE_BYTES = 64 * 1024 * 1024;

const fileName = (number: number, kind: string): string => `${String(number).padStart(6, "0")}.${kind}`;

/** Returns what is wrong with a database's files, if anything. It changes nothing, and needs no lock. */
export function findDamage(db: string): string | undefined {
  for (;;) {
    const before = fingerprint(db);
    const damage = inspect(db);
    // Another runtime may have been replacing the files meanwhile.
    if (damage === undefined || fingerprint(db) === before) return damage;
  }
}

/**
 * Records the newest log's length. A crash may cut a log's last record short, but after an orderly close only
 * damage can make the log shorter.
 */
export function seal(db: string): void {
  try {
    const log = logsIn(db).at(-1) ?? "";
    const fd = openSync(join(db, log), "r+");
    fsyncSync(fd);
    closeSync(fd);
    writeFileSync(join(db, SEAL_FILE), `${log} ${sizeOf(db, log)}\n`);
  } catch {
    // Without a seal, as on a full disk, the folder opens as it does after a crash.
  }
}

function inspect(db: string): string | undefined {
  const current = readIfPresent(join(db, "CURRENT"))?.toString();
  if (current === undefined) return "db/CURRENT is missing";
  if (!/^MANIFEST-\d+\n$/.test(current)) return "db/CURRENT names no manifest";
  const name = current.trim();
  const content = readIfPresent(join(db, name));
  const manifest = content && readManifest(content);
  if (!manifest) return `db/${name} ${content ? "cannot be read" : "is missing"}`;
  return inspectLogs(db, manifest.log) ?? inspectTables(db, manifest.tables);
}

function inspectLogs(db: string, oldest: number): string | undefined {
  const logs = logsIn(db);
  // A database that has only just been made has no log yet.
  if (oldest > 0 && !logs.includes(fileName(oldest, "log")))
    return `db/${fileName(oldest, "log")} is missing`;
  const [sealed, sealedBytes] = readIfPresent(join(db, SEAL_FILE))?.toString().split(" ") ?? [];
  for (const name of logs) {
    const log = readIfPresent(join(db, name));
    if (log && !recordsOf(log)) return `db/${name} fails its checksum`;
    if (log && name === sealed && log.length < Number(sealedBytes)) return `db/${name} is cut short`;
  }
  return undefined;
}

function inspectTables(db: string, sizes: Map<number, number>): string | undefined {
  const tables = [...sizes].map(([number, size]) => {
    const name = fileName(number, "ldb");
    return { name, size, found: statSync(join(db, name), { throwIfNoEntry: false }) };
  });
  tables.sort((a, b) => (b.found?.ctimeMs ?? 0) - (a.found?.ctimeMs ?? 0));
  let checked = 0;
  for (const { name, size, found } of tables) {
    if (!found) return `db/${name} is missing`;
    if (found.size < size) return `db/${name} is cut short`;
    const table = checked < CHECKED_TABLE_BYTES ? readIfPresent(join(db, name)) : undefined;
    if (table && !isTableIntact(table)) return `db/${name} fails its checksum`;
    checked += size;
  }
  return undefined;
}

/** Returns a text that changes whenever LevelDB changes the set of files that it uses. */
function fingerprint(db: string): string {
  const names = readdirSync(db).filter((name) => !name.startsWith("LOG"));
  return names.map((name) => (name.startsWith("MANIFEST") ? `${name} ${sizeOf(db, name)}` : name)).join();
}

function logsIn(db: string): string[] {
  const logs = readdirSync(db).filter((name) => name.endsWith(".log"));
  return logs.sort((a, b) => Number.parseInt(a, 10) - Number.parseInt(b, 10));
}

function sizeOf(db: string, name: string): number | undefined {
  return statSync(join(db, name), { throwIfNoEntry: false })?.size;
}

export function readIfPresent(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  }
}
