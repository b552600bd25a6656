import type { Command } from "commander";
import { command } from "../command.js";
import { waitFor } from "../follow.js";
import { type ReportFlags, tasksOption } from "../report/print-report.js";
import { JOB_HELP } from "../target.js";

export function waitCommand(): Command {
  return command("wait", "Wait for a job's end, and report on it", "drover wait last")
    .argument("<job>", JOB_HELP)
    .addOption(tasksOption())
    .action((job: string, flags: ReportFlags) => waitFor(job, flags));
}
