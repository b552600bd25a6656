import { type Command, Option } from "commander";
import { InputError } from "../../model/errors.js";
import { isFinal } from "../../model/report.js";
import { command, EXIT } from "../command.js";
import { answer } from "../output.js";
import { attemptsTsv } from "../report/attempts-tsv.js";
import { printReport, type ReportFlags, tasksOption, tasksWithOnEnd } from "../report/print-report.js";
import { noteIfPaused, withScheduler } from "../scheduler.js";
import { JOB_HELP, scopeOf, TARGET_HELP } from "../target.js";

interface Flags extends ReportFlags {
  format?: "text" | "tsv";
}

export function statusCommand(): Command {
  return command(
    "status",
    "Report on a job as it is now",
    "drover status last --tasks failed",
    "drover status 3f2a align:17",
    "drover status last --format tsv > attempts.tsv",
  )
    .argument("<job>", JOB_HELP)
    .argument("[target]", TARGET_HELP)
    .addOption(tasksOption())
    .addOption(new Option("--format <format>", "tsv gives a row for each attempt").choices(["text", "tsv"]))
    .action((job: string, target: string | undefined, flags: Flags) => {
      if (flags.json && flags.format) throw new InputError("--format cannot go with --json");
      return withScheduler(flags, "look", async (scheduler) => {
        const { client, kind } = scheduler;
        const report = await client.call("job", { job });
        const scope = scopeOf(report.id, target);
        if (flags.format === "tsv") {
          const tasks =
            flags.tasks === "none"
              ? []
              : await tasksWithOnEnd(client, report, { ...scope, which: flags.tasks });
          answer(flags, undefined, () => attemptsTsv(tasks));
        } else await printReport(client, report, flags, scope, kind === "passive");
        if (!isFinal(report.state)) noteIfPaused(scheduler, flags, report.id);
        else if (report.state !== "succeeded") process.exitCode = EXIT.jobFailed;
      });
    });
}
