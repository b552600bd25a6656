import { z } from "zod";
import { InputError } from "../../model/errors.js";
import { type JobRef, jobExecutionName, jobRefSchema, jobRefSpelling } from "../../model/execution.js";
import { MAX_CAUSE_CHARACTERS } from "../../model/steps.js";
import type { Services } from "../core/services.js";
import { digestOf, storeJob } from "../core/submission.js";

export const admitSchema = z.object({
  input: z.unknown(),
  executionArn: z.string(),
  /** It is absent from an execution that began under release 0.1.0. */
  startTime: z.string().optional(),
});

type AdmitOutput = (JobRef & { state: "admitted" }) | { state: "invalid"; cause: string };

const referenceSchema = z.strictObject({ stored: jobRefSchema });
/** A direct StartExecution carries no identity. */
const DIRECT = { user: "direct", admin: false };
/**
 * This margin is far more than two services' clocks differ by. It is far less than the 90 days for which Step
 * Functions keeps an execution's name.
 */
const CLOCK_MARGIN_MS = 86_400_000;

export async function admit(
  services: Services,
  { input, executionArn, startTime }: z.infer<typeof admitSchema>,
): Promise<AdmitOutput> {
  const reference = referenceSchema.safeParse(input).data?.stored;
  // An input that refers to a stored job is accepted only from the execution that was named for that job.
  if (reference && executionArn === services.stateMachines.executionArn("job", jobExecutionName(reference))) {
    if (await services.store.jobs.get(reference.job))
      return { state: "admitted", ...jobRefSpelling.write(reference) };
  }
  try {
    const submission = {
      id: await directJobId(services, executionArn, startTime),
      executionArn,
      document: documentOf(input),
      caller: DIRECT,
    };
    const job = await storeJob(services, submission);
    await services.store.jobs.index(job);
    return { state: "admitted", ...jobRefSpelling.write({ job: job.id, round: 0 }) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { state: "invalid", cause: error.message.slice(0, MAX_CAUSE_CHARACTERS) };
  }
}

/**
 * The id includes the start time, because Step Functions frees an execution's name after 90 days, and the job or
 * its tasks may be kept for longer.
 */
async function directJobId({ store }: Services, executionArn: string, startTime?: string): Promise<string> {
  const byName = digestOf(executionArn);
  if (startTime === undefined) return byName;
  // Release 0.1.0 went by the name alone, and may have stored this execution's job just before an upgrade.
  const earlier = await store.jobs.get(byName);
  const isOwn = earlier && earlier.submittedAt > Date.parse(startTime) - CLOCK_MARGIN_MS;
  return isOwn ? byName : digestOf(executionArn, startTime);
}

/** When another state machine starts a job, it adds its own execution's id to the input. This removes that key. */
function documentOf(input: unknown): unknown {
  if (typeof input !== "object" || input === null || Array.isArray(input)) return input;
  return Object.fromEntries(
    Object.entries(input).filter(([key]) => key !== "AWS_STEP_FUNCTIONS_STARTED_BY_EXECUTION_ID"),
  );
}
