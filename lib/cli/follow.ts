import { setTimeout as sleep } from "node:timers/promises";
import type { DroverClient } from "../client/client.js";
import { isFinal, type JobReport, type Why } from "../model/report.js";
import { plural } from "../model/units.js";
import { EXIT } from "./command.js";
import { say } from "./output.js";
import { printReport, type ReportFlags } from "./report/print-report.js";
import { Progress } from "./report/progress.js";
import { PAUSED, type Scheduler } from "./scheduler.js";
import { statusAfter } from "./signals.js";
import { commandLine } from "./target.js";
import { oneLine, wrap } from "./text.js";

/**
 * A wait on a deployment should survive a few minutes without a network. An embedded runtime that has gone is
 * replaced instead.
 */
const TRIES = { deployed: 100, embedded: 3 };
/** If nothing has run for this long, the command asks why. The interval doubles each time. */
const STALL_MS = 3000;
const EXECUTION_TIMEOUT_MS = 3000;

/** Shows a job's progress until it ends or `stopped` aborts, and returns its report as it then stands. */
export async function follow(
  { client, kind }: Scheduler,
  id: string,
  stopped: AbortSignal,
): Promise<JobReport> {
  const progress = new Progress();
  const explainStall = stallExplainer(client);
  try {
    return await client.wait(id, {
      signal: stopped,
      tries: kind === "deployed" ? TRIES.deployed : TRIES.embedded,
      onProgress: (job) => {
        progress.update(job);
        return explainStall(job);
      },
    });
  } catch (error) {
    if (!stopped.aborted) throw error;
    return await client.call("job", { job: id });
  } finally {
    progress.end();
  }
}

/** Prints the report, says what becomes of unfinished work, and sets the exit status. */
export async function conclude(
  { client, kind }: Scheduler,
  job: JobReport,
  flags: ReportFlags,
  stopped: AbortSignal,
): Promise<void> {
  await printReport(client, job, flags);
  if (!isFinal(job.state)) {
    const advice = kind === "working" ? PAUSED : `\`${commandLine(flags, "cancel", job.id)}\` ends it.`;
    say(wrap(`Stopped waiting, and job ${job.id} has not ended. ${advice}`));
    process.exitCode = statusAfter(stopped);
    return;
  }
  process.exitCode = job.state === "succeeded" ? EXIT.done : EXIT.jobFailed;
  if (kind !== "working") return;
  await letExecutionEnd(client, job);
  const { activeJobs } = await client.call("health", {});
  if (activeJobs > 0) say(wrap(`${plural(activeJobs, "other job")} had not ended. ${PAUSED}`));
}

/**
 * Waits for the job's execution to end. The job's state is stored just before that, and this process's runtime is
 * about to stop.
 */
async function letExecutionEnd(client: DroverClient, { id }: JobReport): Promise<void> {
  for (const deadline = Date.now() + EXECUTION_TIMEOUT_MS; Date.now() < deadline; await sleep(10)) {
    const { executions } = await client.call("history", { job: id });
    if (executions.every(({ status }) => status !== "RUNNING")) return;
  }
}

/** Returns a callback that explains why tasks wait while none runs. It prints each reason once. */
function stallExplainer(client: DroverClient): (job: JobReport) => Promise<void> {
  const printed = new Set<Why["waiting"][number]["code"]>(["dependency", "starting"]);
  let since = Date.now();
  let intervalMs = STALL_MS;
  return async ({ id, counts }) => {
    if (counts.running || !counts.waiting) since = Date.now();
    if (Date.now() - since < intervalMs) return;
    intervalMs *= 2;
    for (const { code, group, message, remedy } of (await client.call("why", { job: id })).waiting) {
      if (!printed.has(code)) say(wrap(`${oneLine(group)} is waiting: ${message}\n${remedy}`));
      printed.add(code);
    }
  };
}
