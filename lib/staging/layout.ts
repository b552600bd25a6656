import { randomUUID } from "node:crypto";
import { mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { inFolderOf } from "./disk.js";
import { statIfPresent } from "./walk.js";

/** Names the folders of a file store. docs/contributing/stored-data.md says what each holds. */
export class StoreLayout {
  readonly users: string;
  readonly digests: string;
  readonly published: string;
  readonly movedAside: string;
  readonly temporary: string;

  constructor(readonly root: string) {
    this.users = join(root, "users");
    this.digests = join(root, "digests");
    this.published = join(root, "published");
    this.movedAside = join(root, "moved-aside");
    this.temporary = join(root, "tmp");
  }

  temporaryFile(): string {
    if (!statIfPresent(this.temporary)) mkdirSync(this.temporary, { recursive: true, mode: 0o700 });
    return join(this.temporary, randomUUID());
  }

  /** Writes a file under a temporary name, and then renames it. */
  async writeWhole(file: string, write: (temporary: string) => unknown): Promise<void> {
    const temporary = this.temporaryFile();
    try {
      await write(temporary);
      inFolderOf(file, () => renameSync(temporary, file));
    } catch (error) {
      rmSync(temporary, { force: true });
      throw error;
    }
  }
}

export function userFolders(folder: string): Record<"contents" | "manifests" | "jobs", string> {
  return {
    contents: join(folder, "contents"),
    manifests: join(folder, "manifests"),
    jobs: join(folder, "jobs"),
  };
}
