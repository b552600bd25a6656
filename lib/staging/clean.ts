import { lstatSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { z } from "zod";
import { readRecord } from "./disk.js";
import { readManifestAt } from "./folder-store.js";
import { type StoreLayout, userFolders } from "./layout.js";
import { statIfPresent } from "./walk.js";

/** A job that is too old for its files to be kept still needs their manifests, for its report. */
export type JobNeeds = "contents" | "manifests" | "nothing";

export interface Freed {
  files: number;
  /** A content that is linked to a published file frees no space, and is not counted here. */
  bytes: number;
}

/** Whatever was stored or reused this recently is kept, since a job may be about to record that it needs it. */
const RECENT_MS = 86_400_000;

function filesIn(folder: string): string[] {
  return statIfPresent(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
}

/** Frees what no job needs. It touches neither published files nor those that were moved aside. */
export async function cleanStore(
  layout: StoreLayout,
  { needsOf, dryRun }: { needsOf(job: string): Promise<JobNeeds>; dryRun: boolean },
): Promise<Freed> {
  const since = Date.now() - RECENT_MS;
  const isOld = (file: string): boolean => (statIfPresent(file, lstatSync)?.mtimeMs ?? since) < since;
  const remove = (file: string): void => {
    if (!dryRun) rmSync(file, { force: true, recursive: true });
  };
  const freed = { files: 0, bytes: 0 };

  for (const { jobs, manifests, contents } of filesIn(layout.users).map(userFolders)) {
    const needs = new Map<string, JobNeeds>();
    for (const file of filesIn(jobs).filter(isOld)) needs.set(file, await needsOf(basename(file)));

    // Nothing is awaited from here on, so that a running job has little time to come to need an old file.
    const needed = new Map<string, JobNeeds>();
    for (const file of filesIn(jobs)) {
      const own = (isOld(file) && needs.get(file)) || "contents";
      if (own === "nothing") remove(file);
      for (const digest of own === "nothing" ? [] : readFileSync(file, "utf8").split("\n"))
        if (needed.get(digest) !== "contents") needed.set(digest, own);
    }
    const kept = new Set<string>();
    for (const file of filesIn(manifests)) {
      const own = isOld(file) ? needed.get(basename(file)) : "contents";
      if (own === "contents") for (const { sha256 } of readManifestAt(file) ?? []) kept.add(sha256);
      else if (own === undefined) remove(file);
    }
    for (const file of filesIn(contents).filter((one) => !kept.has(basename(one)) && isOld(one))) {
      const { size, nlink } = statSync(file);
      freed.files++;
      freed.bytes += nlink === 1 ? size : 0;
      remove(file);
    }
  }

  const describesNothing = (record: string): boolean => {
    const { path } = readRecord(record, z.object({ path: z.string() })) ?? {};
    return path === undefined || !statIfPresent(resolve(layout.root, path), lstatSync);
  };
  const records = [layout.digests, layout.published].flatMap(filesIn).filter(isOld).filter(describesNothing);
  for (const file of [...records, ...filesIn(layout.temporary).filter(isOld)]) remove(file);
  return freed;
}
