import type { Command } from "commander";
import type { LoadedFile } from "../../formats/document.js";
import { ConflictError } from "../../model/errors.js";
import { isFinal, type JobReport } from "../../model/report.js";
import { command } from "../command.js";
import { reportInterruption } from "../failure.js";
import { conclude, follow, leaveRuntimeForOthers } from "../follow.js";
import { say } from "../output.js";
import { type ReportFlags, tasksOption } from "../report/print-report.js";
import { type Scheduler, withScheduler } from "../scheduler.js";
import { stopSignal } from "../signals.js";
import type { SubmitFlags } from "../submission.js";
import { FILE_HELP, submitJob, withSubmitOptions } from "./submit.js";

export type RunFlags = SubmitFlags & ReportFlags & { detach?: boolean };

/** This is long enough for a task that ignores SIGTERM to be killed. */
const CANCEL_TIMEOUT_MS = 15_000;

export function withRunOptions(running: Command): Command {
  return withSubmitOptions(running)
    .addOption(tasksOption())
    .option("--detach", "print the job's id and return, and leave the work to go on in the background");
}

export function runCommand(): Command {
  return withRunOptions(
    command(
      "run",
      "Run a job to its end, and report on it",
      "drover run job.yaml --env REF=hg38",
      "drover run job.yaml --detach",
    ),
  )
    .argument("<file>", FILE_HELP)
    .action((file: string, flags: RunFlags) => runJob(file, flags));
}

export async function runJob(source: string | LoadedFile, flags: RunFlags): Promise<void> {
  if (flags.detach) return submitJob(source, flags, "background");
  // While the job is being typed on standard input, Ctrl-C must end the command at once.
  const early = source === "-" ? undefined : stopSignal();
  const { prepareSubmission } = await import("../submission.js");
  const submit = await prepareSubmission(source, flags);
  const stopped = early ?? stopSignal();
  let id: string | undefined;
  await withScheduler(flags, "work", async (scheduler) => {
    if (id === undefined) {
      try {
        if (stopped.aborted) return reportInterruption("Nothing was submitted.", flags, stopped);
        id = (await submit(scheduler)).id;
      } finally {
        // The runtime has resumed the other jobs by now, even if this one is refused.
        if (id === undefined) await leaveRuntimeForOthers(scheduler, flags);
      }
      say(`Submitted job ${id}.`);
    }
    const job = await follow(scheduler, id, stopped);
    await conclude(scheduler, isFinal(job.state) ? job : await cancel(scheduler, job), flags, stopped);
  });
}

async function cancel(scheduler: Scheduler, { id, onEnd }: JobReport): Promise<JobReport> {
  say(
    `Cancelling job ${id}.${onEnd ? " Its onEnd still runs, and a second Ctrl-C stops waiting for that." : ""}`,
  );
  await scheduler.client.call("cancel", { job: id }).catch((error: unknown) => {
    // A conflict means that the job ended before it could be cancelled.
    if (!(error instanceof ConflictError)) throw error;
  });
  return follow(scheduler, id, onEnd ? new AbortController().signal : AbortSignal.timeout(CANCEL_TIMEOUT_MS));
}
