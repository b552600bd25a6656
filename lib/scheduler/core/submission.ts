import { createHash } from "node:crypto";
import { ConflictError } from "../../model/errors.js";
import type { AdmittedJob, Job } from "../../model/stored-job.js";
import { admitJob } from "../../policy/admission/admission.js";
import { initialProgress } from "../../policy/progress/progress.js";
import { storableCallerEnv } from "./caller-env.js";
import { readFleetSummary } from "./fleet.js";
import type { Services } from "./services.js";

export interface Submission {
  id: string;
  executionArn: string;
  document: unknown;
  folder?: string;
  callerEnv?: Record<string, string>;
  caller: { user: string; admin: boolean };
  keyDigest?: string;
  /** The job waits for the jobs with these ids. */
  after?: string[];
  /** A caller that has already run `admitSubmission` passes its result. */
  admitted?: AdmittedJob;
}

/** Returns a 64-bit digest, which is short enough to read, and long enough that no two jobs will share one. */
export function digestOf(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 16);
}

/** Checks a job and stores it, unless an earlier call has. If it throws an InputError, it has written nothing. */
export async function storeJob(services: Services, submission: Submission): Promise<Job> {
  const { id, document } = submission;
  const digest = digestOf(document);
  const job = (await services.store.jobs.get(id)) ?? (await createJob(services, submission, digest));
  return requireSameDocument(job, digest);
}

export function requireSameDocument(job: Job, digest: string): Job {
  if (job.digest !== digest)
    throw new ConflictError(`that key was used for another job, ${job.id}: choose a new key`);
  return job;
}

/** Checks a job, and writes nothing. */
export async function admitSubmission(
  services: Services,
  { document, folder, callerEnv, caller }: Omit<Submission, "id" | "executionArn">,
): Promise<AdmittedJob> {
  const { config, configVersion, nodes } = await readFleetSummary(services);
  const { spec, warnings } = admitJob(document, { config, nodes, caller });
  return { spec, folder, callerEnv: storableCallerEnv(callerEnv, config), warnings, configVersion };
}

async function createJob(services: Services, submission: Submission, digest: string): Promise<Job> {
  const { jobs, jobEntries } = services.store;
  const { id, executionArn, keyDigest, document, after } = submission;
  const admitted = submission.admitted ?? (await admitSubmission(services, submission));
  const { spec } = admitted;
  const submittedAt = services.now();

  // The job's own item is written last. By then it has an entry, so the sweeper can start it if this call dies.
  await Promise.all([
    jobs.putAdmitted(id, digest, admitted),
    jobs.putDocument(id, digest, document),
    jobEntries.add({
      job: id,
      round: 0,
      executionArn,
      since: submittedAt,
      user: spec.user,
      class: spec.class.name,
    }),
  ]);
  const { name, user } = spec;
  const progress = initialProgress(spec);
  return jobs.create({
    id,
    name,
    user,
    class: spec.class.name,
    submittedAt,
    digest,
    keyDigest,
    round: 0,
    executionArn,
    progress,
    priority: spec.priority,
    after,
    indexedByName: true,
  });
}
