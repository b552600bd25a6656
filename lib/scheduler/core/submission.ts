import { createHash } from "node:crypto";
import { ConflictError } from "../../model/errors.js";
import type { Job } from "../../model/stored-job.js";
import { admitJob } from "../../policy/admission/admission.js";
import { initialProgress } from "../../policy/progress/progress.js";
import { storableCallerEnv } from "./caller-env.js";
import { readFleet } from "./fleet.js";
import type { Services } from "./services.js";

export interface Submission {
  id: string;
  executionArn: string;
  document: unknown;
  folder?: string;
  callerEnv?: Record<string, string>;
  caller: { user: string; admin: boolean };
}

/** 64 bits: short enough to read, and too many for two jobs to share. */
export function digestOf(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 16);
}

/** Checks a job and stores it, or finds that an earlier call has. Throws InputError, having written nothing. */
export async function storeJob(services: Services, submission: Submission): Promise<Job> {
  const { id, document } = submission;
  const digest = digestOf(document);
  const job = (await services.store.jobs.get(id)) ?? (await createJob(services, submission, digest));
  if (job.digest !== digest)
    throw new ConflictError(`that key was used for another job, ${id}: choose a new key`);
  return job;
}

async function createJob(services: Services, submission: Submission, digest: string): Promise<Job> {
  const { jobs, inbox } = services.store;
  const { id, executionArn, document, folder, caller } = submission;
  const { config, configVersion, nodes } = await readFleet(services);
  const { spec, warnings } = admitJob(document, { config, nodes, caller });
  const callerEnv = storableCallerEnv(submission.callerEnv, config);
  const submittedAt = services.now();

  // The job comes last: by then the sweeper can find it, and start it if its caller dies.
  await Promise.all([
    jobs.putAdmitted(id, digest, { spec, folder, callerEnv, warnings, configVersion }),
    inbox.activate({ job: id, round: 0, executionArn, since: submittedAt }),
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
    round: 0,
    executionArn,
    progress,
  });
}
