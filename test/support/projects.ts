import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { readJobFile } from "../../lib/formats/job-file.js";
import { FolderStore } from "../../lib/staging/folder-store.js";
import type { served } from "./served.js";

let projects = 0;

/**
 * A project is a folder with a job file, on a runtime that several tests share. It has a user of its own, and so a
 * cache of its own.
 */
export class Project {
  folder: string;
  readonly user = `user-${++projects}`;

  constructor(
    private readonly runtime: Pick<ReturnType<typeof served>, "box" | "client" | "finish">,
    files: Record<string, string> = {},
  ) {
    this.folder = join(runtime.box.folder, this.user);
    mkdirSync(this.folder);
    for (const [name, text] of Object.entries(files)) this.write(name, text);
  }

  path(name: string) {
    return join(this.folder, name);
  }

  write(name: string, content: string | Buffer) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), content);
  }

  read(name: string) {
    return readFileSync(this.path(name), "utf8");
  }

  list(name = ".") {
    return readdirSync(this.path(name)).sort();
  }

  move() {
    renameSync(this.folder, `${this.folder}-moved`);
    this.folder += "-moved";
  }

  /** Writes the job file, and returns its path. */
  jobFile(groups: object[], more = {}) {
    this.write("job.yaml", JSON.stringify({ user: this.user, groups, ...more }));
    return this.path("job.yaml");
  }

  async request(groups: object[], more = {}) {
    return { document: (await readJobFile(this.jobFile(groups, more))).document, folder: this.folder };
  }

  /** Runs a job through the API. `ran` names the tasks that had an attempt. */
  async run(groups: object[], options = {}, more = {}) {
    const { id } = await this.runtime.client.call("submit", {
      ...(await this.request(groups, more)),
      ...options,
    });
    return this.finish(id);
  }

  async finish(id: string) {
    const report = await this.runtime.finish(id);
    const ran = report.tasks
      .filter(({ attempts }) => attempts.length > 0)
      .map(({ group, index }) => `${group}:${index}`);
    return { ...report, ran, reasons: report.tasks.flatMap(({ reason }) => reason ?? []) };
  }

  async retry(job: string) {
    await this.runtime.client.call("retry", { job });
    return this.finish(job);
  }

  async plan(groups: object[], options = {}) {
    return this.runtime.client.call("plan", { ...(await this.request(groups)), ...options });
  }

  /** Returns where the store keeps a content of this project's user. */
  stored(sha256: string) {
    return new FolderStore({ folder: join(this.runtime.box.stateDir, "files"), user: this.user }).contentFile(
      sha256,
    );
  }
}
