import type { JobSpec } from "../../../model/job.js";
import { checkInputs } from "../../../policy/admission/files.js";
import { sourcePatterns } from "../../../policy/files/checks.js";
import type { Services } from "../services.js";
import { fileStoreOf, requireManifest } from "./job-files.js";

/** Returns the digest of a job's source manifest. If the caller sent none, the file store lists the sources itself. */
export async function sourcesOf(
  services: Services,
  spec: JobSpec,
  { folder, sources }: { folder?: string; sources?: string },
): Promise<string | undefined> {
  if (!spec.groups.some(({ files }) => files)) return undefined;
  const store = fileStoreOf(services, spec);
  const isStored = sources !== undefined && (await store.readManifest(sources)) !== undefined;
  return isStored ? sources : store.resolve(folder, sourcePatterns(spec));
}

/** Does what `sourcesOf` does for a new job, and refuses the job if nothing provides one of its inputs. */
export async function admitSources(
  services: Services,
  spec: JobSpec,
  submission: { document: unknown; folder?: string; sources?: string },
): Promise<string | undefined> {
  const digest = await sourcesOf(services, spec, submission);
  if (digest !== undefined)
    checkInputs(
      submission.document,
      spec,
      await requireManifest(fileStoreOf(services, spec), digest, "its source files"),
    );
  return digest;
}
