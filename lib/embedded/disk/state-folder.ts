import { randomBytes } from "node:crypto";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { ClassicLevel } from "classic-level";
import { CONNECTION_FILE } from "../connection.js";
import { hasCode, messageOf, StateFolderBusy, StateFolderError } from "../errors.js";
import { findDamage, readIfPresent, seal } from "./damage.js";
import { Database } from "./database.js";

const FORMAT = 1;
const FORMAT_FILE = "format.json";

// LevelDB's lock belongs to the process, and a second try from the same process would release it.
const held = new Set<string>();

export interface StateFolder {
  database: Database;
  secret: string;
  /** The connection file tells other processes how to reach this runtime. */
  writeConnectionFile(content: object): void;
  removeConnectionFile(): void;
  close(): Promise<void>;
}

/** Locks and opens a state folder, and creates it if necessary. A folder that cannot be used is left as it was. */
export async function openStateFolder(folder: string): Promise<StateFolder> {
  const explained = <T>(action: () => T): T => {
    try {
      return action();
    } catch (error) {
      throw explain(folder, error);
    }
  };
  const { realPath, isNew } = explained(() => inspect(folder));
  // Each open file is mapped into memory, so their number bounds the runtime's size.
  const level = new ClassicLevel(join(folder, "db"), { createIfMissing: isNew, maxOpenFiles: 100 });
  const database = new Database(level, (error) => explain(folder, error));
  const close = (): Promise<void> => database.close().finally(() => held.delete(realPath));
  const removeConnectionFile = (): void => rmSync(join(folder, CONNECTION_FILE), { force: true });
  held.add(realPath);
  try {
    await level.open();
    if (isNew) writePrivately(join(folder, FORMAT_FILE), `${JSON.stringify({ format: FORMAT })}\n`);
    removeConnectionFile();
    const writeConnectionFile = (content: object): void =>
      explained(() => writePrivately(join(folder, CONNECTION_FILE), JSON.stringify(content)));
    const sealAndClose = async (): Promise<void> => {
      // Any failure has already been reported through `failed`.
      await database.committed().then(
        () => seal(join(folder, "db")),
        () => {},
      );
      await close();
    };
    return {
      database,
      secret: ensureSecret(folder),
      writeConnectionFile,
      removeConnectionFile,
      close: sealAndClose,
    };
  } catch (error) {
    await close();
    throw explain(folder, error);
  }
}

/** Checks all that it can before the lock is taken, because opening LevelDB rewrites its files. */
function inspect(folder: string): { realPath: string; isNew: boolean } {
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false)
    throw new StateFolderError(
      `${folder} is a file, not a state folder. Move it aside, or give another --state.`,
    );
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const realPath = realpathSync(folder);
  if (held.has(realPath)) throw new StateFolderBusy(folder);
  // A folder that already holds other things keeps its permissions. What Drover puts in it is private anyway.
  if (readdirSync(folder).length === 0) chmodSync(folder, 0o700);

  const db = join(folder, "db");
  const files = existsSync(db) ? readdirSync(db) : [];
  // The data is looked for before the format file, because a new folder gets its format file before any data.
  const hasData = files.some(
    (name) => /\.(log|ldb)$/.test(name) && statSync(join(db, name), { throwIfNoEntry: false })?.size,
  );
  const format = readIfPresent(join(folder, FORMAT_FILE));
  if (format) checkFormat(folder, format.toString());
  else if (hasData) throw damaged(folder, `${FORMAT_FILE} is missing`);
  else mkdirSync(db, { recursive: true, mode: 0o700 });

  const isNew = !format;
  if (!existsSync(db)) throw damaged(folder, "db is missing");
  const damage = isNew ? undefined : findDamage(db);
  if (damage) throw damaged(folder, damage);
  return { realPath, isNew };
}

function checkFormat(folder: string, text: string): void {
  const format = Number(/^\s*\{\s*"format"\s*:\s*(\d+)/.exec(text)?.[1]);
  if (format > FORMAT) {
    throw new StateFolderError(
      `${folder} has format ${format}, from a newer Drover; this one reads format ${FORMAT}. Upgrade Drover, or use another state folder.`,
    );
  }
  if (format !== FORMAT) throw damaged(folder, `${FORMAT_FILE} names no format`);
}

function ensureSecret(folder: string): string {
  const path = join(folder, "secret");
  if (!existsSync(path)) writePrivately(path, randomBytes(32).toString("hex"));
  const secret = readFileSync(path, "utf8").trim();
  if (!/^[0-9a-f]{64}$/.test(secret)) {
    throw new StateFolderError(`${path} is damaged. Delete it, and a new secret will be made.`);
  }
  chmodSync(path, 0o600);
  return secret;
}

/** Writes a file atomically, so that only its owner can read it. */
function writePrivately(path: string, content: string): void {
  writeFileSync(`${path}.new`, content, { mode: 0o600, flush: true });
  renameSync(`${path}.new`, path);
}

function damaged(folder: string, reason: string): StateFolderError {
  return new StateFolderError(
    `The state folder ${folder} is damaged: ${reason}. Restore it from a copy, or move it aside to start afresh.`,
  );
}

function explain(folder: string, error: unknown): StateFolderError {
  if (error instanceof StateFolderError) return error;
  if (hasCode(error, "LEVEL_LOCKED")) return new StateFolderBusy(folder);
  const reason = messageOf(error);
  if (/no space left|quota exceeded|file too large/i.test(reason)) {
    return new StateFolderError(
      `The disk that holds ${folder} is full (${reason}). Nothing that was accepted is lost: free some space and start again.`,
    );
  }
  if (hasCode(error, "LEVEL_CORRUPTION") || /MANIFEST.*No such file/.test(reason))
    return damaged(folder, reason);
  return new StateFolderError(`The state folder ${folder} cannot be used: ${reason}`);
}
