import type { JobSpec } from "../../../model/job.js";
import type { AdmittedJob, Job } from "../../../model/stored-job.js";
import { checkInputs, missingSourceWarnings } from "../../../policy/admission/files.js";
import { sourcePatterns } from "../../../policy/files/checks.js";
import type { Services } from "../services.js";
import { notifyDispatcher } from "../wake.js";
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
  submission: { document: unknown; folder?: string; sources?: string; after?: string[] },
): Promise<Pick<AdmittedJob, "sources" | "readsSourcesAtStart" | "warnings">> {
  const sources = await sourcesOf(services, spec, submission);
  if (sources === undefined) return { warnings: [] };
  const manifest = await requireManifest(fileStoreOf(services, spec), sources, "its source files");
  const waits = (submission.after ?? []).length > 0;
  checkInputs(submission.document, spec, manifest, waits);
  return waits
    ? { sources, readsSourcesAtStart: true, warnings: missingSourceWarnings(spec, manifest) }
    : { sources, warnings: [] };
}

/** Reads the sources of a job that has waited for others, which may have written them. The first reading is kept. */
export async function withCurrentSources(services: Services, job: Job): Promise<Job> {
  const { jobs } = services.store;
  const { spec, folder, readsSourcesAtStart } = await jobs.admitted(job.id);
  if (!readsSourcesAtStart || job.sources !== undefined) return job;
  const store = fileStoreOf(services, spec);
  const digest = await store.resolve(folder, sourcePatterns(await jobs.wholeSpec(job)));
  await store.keep(job.id, [digest]);
  const { round, sources } = await jobs.change(job.id, (stored) =>
    stored.sources === undefined ? { ...stored, sources: digest } : stored,
  );
  await notifyDispatcher(services, { job: { job: job.id, round } });
  return { ...job, sources };
}
