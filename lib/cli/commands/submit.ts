import { type Command, InvalidArgumentError, Option } from "commander";
import type { LoadedFile } from "../../formats/document.js";
import { prioritySchema } from "../../model/job-file.js";
import { command, parsedBy } from "../command.js";
import { answer, say } from "../output.js";
import { isDeployed, noteIfPaused, withScheduler } from "../scheduler.js";
import type { SubmitFlags } from "../submission.js";
import { commandLine } from "../target.js";

export const FILE_HELP = "the job file, or - for standard input";

export function envOption(): Option {
  const help = "set a variable for every task, or pass on your own; may be repeated";
  return new Option("--env <NAME[=VALUE]>", help).argParser(
    (text, earlier: Record<string, string> | undefined) => {
      const [, name, given] = /^([^=]+)(?:=(.*))?$/s.exec(text) ?? [];
      if (name === undefined) throw new InvalidArgumentError("Write it as NAME=VALUE, or as NAME.");
      const value = given ?? process.env[name];
      if (typeof value !== "string")
        throw new InvalidArgumentError(`${name} is not set here. Export it, or write ${name}=VALUE.`);
      return { ...earlier, [name]: value };
    },
  );
}

export function priorityOption(): Option {
  return new Option("--priority <number>", "a higher one goes first, among one user's jobs").argParser(
    parsedBy(prioritySchema),
  );
}

export function withReuseOptions(submitting: Command): Command {
  return submitting
    .option("--resume <job>", "also keep that job's unchanged successes, in groups that declare no files")
    .option(
      "--rerun <GROUP[=ITEMS]>",
      "do not reuse these, as in frames=200-220; may be repeated",
      (target: string, earlier: string[] = []) => [...earlier, target],
    )
    .option("--no-cache", "reuse nothing");
}

/** Adds the flags of every command that submits a job. */
export function withSubmitOptions(submitting: Command): Command {
  return withReuseOptions(submitting)
    .addOption(envOption())
    .option("--key <key>", "with the same key, submitting again gives the same job")
    .option(
      "--after <job>",
      "start when that job has succeeded, and be cancelled if it does not; may be repeated",
      (job: string, earlier: string[] = []) => [...earlier, job],
    )
    .addOption(priorityOption());
}

export function submitCommand(): Command {
  return withSubmitOptions(
    command(
      "submit",
      "Submit a job, and print its id",
      "drover submit job.yaml --key nightly-2027-01-05",
      "drover submit report.yaml --after last",
    ),
  )
    .argument("<file>", FILE_HELP)
    .action((file: string, flags: SubmitFlags) => submitJob(file, flags, "store"));
}

/** Submits a job and prints its id. With `background`, a runtime is left to work on it if none is up. */
export async function submitJob(
  source: string | LoadedFile,
  flags: SubmitFlags,
  need: "store" | "background",
): Promise<void> {
  const { prepareSubmission } = await import("../submission.js");
  const submit = await prepareSubmission(source, flags);
  await withScheduler(flags, need, async (scheduler) => {
    const { id, executionArn } = await submit(scheduler);
    answer(flags, { id, executionArn }, () => id);
    say(`Submitted. Follow it with \`${commandLine(flags, "wait", id)}\`.`);
    noteIfPaused(scheduler, flags, id);
  });
  // The runtime may have been about to stop for lack of work, and another is then started.
  if (need === "background" && !isDeployed(flags)) await withScheduler(flags, need, async () => {});
}
