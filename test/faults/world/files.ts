import type { Assignment } from "../../../lib/model/agent-protocol.js";
import { taskId } from "../../../lib/model/execution.js";
import type { FileEntry, FileStore, Manifest, Publication } from "../../../lib/model/files.js";
import { sortedByPath } from "../../../lib/model/paths.js";
import { sha256Of } from "../../../lib/staging/digests.js";

type Call = (what: string, act: () => unknown) => Promise<void>;

const fileOf = (path: string, text: string): FileEntry => ({
  path,
  type: "file",
  bytes: text.length,
  sha256: sha256Of(text),
});

/** These stand in for the file store and for the job's folder. A write to either can meet the faults of any call. */
export class SimulatedFiles {
  readonly sources = new Map<string, string>();
  readonly contents = new Map<string, string>();
  readonly manifests = new Map<string, Manifest>();
  /** This lists what has been published, by the id of the task that made it. */
  readonly published = new Map<string, Manifest>();
  onPublish?: (publication: Publication) => void;

  storeFor(user: string, call: Call): FileStore {
    const writeManifest = async (manifest: Manifest) => {
      await call("write a manifest", () => this.put(manifest));
      return sha256Of(JSON.stringify(manifest));
    };
    return {
      location: { folder: "/files", user },
      schemes: ["file"],
      resolve: () => writeManifest(sortedByPath([...this.sources].map(([path, text]) => fileOf(path, text)))),
      readManifest: async (digest) => this.manifests.get(digest),
      writeManifest,
      read: async ({ sha256 }) => Buffer.from(this.contents.get(sha256)!),
      has: async (manifest) => manifest.every(({ sha256 }) => this.contents.has(sha256)),
      keep: () => call("keep manifests", () => {}),
      publish: async (publication) => {
        await call("publish", () => {
          this.onPublish?.(publication);
          this.published.set(taskId(publication.owner!.madeBy), publication.manifest);
        });
        return undefined;
      },
    };
  }

  /** Stores what a process leaves, and returns its manifest's digest. With STAMPED, no two attempts leave the same. */
  storeOutputs({ id, env, files }: Assignment): string {
    const stamp = env.STAMPED ? id : "";
    const outputs = files!.outputs.map(({ path }) => {
      const text = env.LIST ?? `${path} of ${files!.inputs} ${stamp}`;
      this.contents.set(sha256Of(text), text);
      return fileOf(path, text);
    });
    return this.put(outputs);
  }

  private put(manifest: Manifest): string {
    const digest = sha256Of(JSON.stringify(manifest));
    this.manifests.set(digest, manifest);
    return digest;
  }
}
