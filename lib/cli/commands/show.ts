import type { Command } from "commander";
import { type CommonFlags, command } from "../command.js";
import { answer } from "../output.js";
import { withScheduler } from "../scheduler.js";
import { JOB_HELP } from "../target.js";
import { lines, oneLine } from "../text.js";

export function showCommand(): Command {
  return command(
    "show",
    "Print a job as it was submitted, as a file that can be run again",
    "drover show last > again.yaml",
    "drover show align | drover run -",
  )
    .argument("<job>", JOB_HELP)
    .action(async (job: string, flags: CommonFlags) => {
      const { dump } = await import("js-yaml");
      const { id, folder, document } = await withScheduler(flags, "look", ({ client }) => client.show(job));
      if (flags.json) return answer(flags, document, () => "");
      const text = lines(
        `# This is job ${id}, as it was submitted.`,
        folder && `# Its relative paths start from ${oneLine(folder)}.`,
        dump(document, { noRefs: true, lineWidth: -1 }),
      );
      // A terminal is shown invisible characters as text, but a file must get them as they are.
      if (process.stdout.isTTY) answer(flags, document, () => text);
      else process.stdout.write(text);
    });
}
