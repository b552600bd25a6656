import type { Command } from "commander";
import { ConflictError } from "../../model/errors.js";
import { isFinal, type JobReport } from "../../model/report.js";
import { command } from "../command.js";
import { reportInterruption } from "../failure.js";
import { conclude, follow } from "../follow.js";
import { say } from "../output.js";
import { type ReportFlags, tasksOption } from "../report/print-report.js";
import { type Scheduler, withScheduler } from "../scheduler.js";
import { stopSignal } from "../signals.js";
import type { SubmitFlags } from "../submission.js";
import { envOption, keyOption } from "./submit.js";

/** This is long enough for a task that ignores SIGTERM to be killed. */
const CANCEL_TIMEOUT_MS = 15_000;

export function runCommand(): Command {
  return command("run", "Run a job to its end, and report on it", "drover run job.yaml --env REF=hg38")
    .argument("<file>", "the job file")
    .addOption(envOption())
    .addOption(keyOption())
    .addOption(tasksOption())
    .action(async (file: string, flags: SubmitFlags & ReportFlags) => {
      const stopped = stopSignal();
      const { prepareSubmission } = await import("../submission.js");
      const submit = await prepareSubmission(file, flags);
      let id: string | undefined;
      await withScheduler(flags, "work", async (scheduler) => {
        if (id === undefined) {
          if (stopped.aborted) return reportInterruption("Nothing was submitted.", flags, stopped);
          id = (await submit(scheduler)).id;
          say(`Submitted job ${id}.`);
        }
        const job = await follow(scheduler, id, stopped);
        // A terminal that hangs up does not mean that the user wants the job cancelled.
        const givenUp = !isFinal(job.state) && stopped.reason !== "SIGHUP";
        await conclude(scheduler, givenUp ? await cancel(scheduler, id) : job, flags, stopped);
      });
    });
}

async function cancel(scheduler: Scheduler, id: string): Promise<JobReport> {
  say(`Cancelling job ${id}.`);
  await scheduler.client.call("cancel", { job: id }).catch((error: unknown) => {
    // A conflict means that the job ended before it could be cancelled.
    if (!(error instanceof ConflictError)) throw error;
  });
  return follow(scheduler, id, AbortSignal.timeout(CANCEL_TIMEOUT_MS));
}
