import type { Config } from "../../model/config.js";
import { parseAttemptId } from "../../model/execution.js";
import type { AdmittedJob } from "../../model/stored-job.js";
import type { Services } from "./services.js";

type Variables = Record<string, string>;

/** Returns the caller's variables that may be stored. It leaves out those from which a secret is read. */
export function storableCallerEnv(
  callerEnv: Variables | undefined,
  { secrets }: Config,
): Variables | undefined {
  const isSource = (name: string): boolean => secrets.some(({ from }) => "env" in from && from.env === name);
  return callerEnv && Object.fromEntries(Object.entries(callerEnv).filter(([name]) => !isSource(name)));
}

/**
 * Returns the variables of the shell that submitted an attempt's job, or of the shell that last retried it by hand.
 * Only a local node gets them, because their paths mean nothing on another machine.
 */
export async function callerEnvFor(
  { store }: Services,
  admitted: AdmittedJob,
  attempt: { id: string; node: string },
  { localNodes }: Config,
): Promise<Variables | undefined> {
  if (!localNodes.some(({ name }) => name === attempt.node)) return undefined;
  const { job, round } = parseAttemptId(attempt.id);
  return (round > 0 && (await store.jobs.get(job))?.retryEnv) || admitted.callerEnv;
}
