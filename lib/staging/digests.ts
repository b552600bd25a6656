import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import { readFileSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { digestSchema, StagingError } from "../model/files.js";
import { MIB } from "../model/units.js";
import { readRecord, writeRecord } from "./disk.js";
import { statIfPresent } from "./walk.js";

/** A smaller file is hashed about as quickly as its digest is looked up. */
const REMEMBER_FROM_BYTES = 64 * 1024;

const recordSchema = z.object({ path: z.string(), stamp: z.string(), sha256: digestSchema });

export function sha256Of(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

/** No program can set the change time, so it shows an edit even after which the modification time was put back. */
function stampOf({ size, mtimeMs, ctimeMs }: Stats): string {
  return `${size} ${mtimeMs} ${ctimeMs}`;
}

/** Hashes files, and remembers each digest by the file's inode, so that a file that moves is not read again. */
export class Digests {
  constructor(readonly folder: string) {}

  async of(file: string, stats = statSync(file), signal?: AbortSignal): Promise<string> {
    if (stats.size < REMEMBER_FROM_BYTES) return sha256Of(readFileSync(file));
    const known = this.recall(stats);
    if (known) return known;
    const sha256 = await hashInPieces(file, signal);
    const after = statSync(file);
    if (after.size !== stats.size || after.mtimeMs !== stats.mtimeMs)
      throw new StagingError(`${file} changed while it was being read`, false);
    this.remember(file, sha256, stats);
    return sha256;
  }

  remember(file: string, sha256: string, stats = statSync(file)): void {
    if (stats.size < REMEMBER_FROM_BYTES) return;
    writeRecord(this.recordOf(stats), { path: file, stamp: stampOf(stats), sha256 });
  }

  /** Linking, renaming or dating a file moves its change time. This carries its digest over such an act. */
  preserve(file: string, act: () => void, fileAfter = file): void {
    const before = statIfPresent(file);
    const known = before && this.recall(before);
    act();
    const after = known && statIfPresent(fileAfter);
    if (after && after.ino === before.ino && after.size === before.size)
      this.remember(fileAfter, known, after);
  }

  private recall(stats: Stats): string | undefined {
    const record =
      stats.size < REMEMBER_FROM_BYTES ? undefined : readRecord(this.recordOf(stats), recordSchema);
    return record?.stamp === stampOf(stats) ? record.sha256 : undefined;
  }

  private recordOf({ dev, ino }: Stats): string {
    return join(this.folder, `${dev}-${ino}`);
  }
}

/** One buffer is used throughout, so that memory does not grow with the file. */
async function hashInPieces(file: string, signal: AbortSignal | undefined): Promise<string> {
  const hash = createHash("sha256");
  const buffer = Buffer.allocUnsafe(MIB);
  const handle = await open(file);
  try {
    for (let bytes = 1; bytes > 0; signal?.throwIfAborted()) {
      bytes = (await handle.read(buffer)).bytesRead;
      hash.update(buffer.subarray(0, bytes));
    }
  } finally {
    await handle.close();
  }
  return hash.digest("hex");
}
