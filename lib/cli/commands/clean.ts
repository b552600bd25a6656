import { resolve } from "node:path";
import type { Command } from "commander";
import { Option } from "commander";
import type { DroverClient } from "../../client/client.js";
import { FILE_STORE_FOLDER } from "../../model/environment.js";
import { InputError, NotFoundError } from "../../model/errors.js";
import { formatMiB, MIB, plural, seconds } from "../../model/units.js";
import type { JobNeeds } from "../../staging/clean.js";
import { StoreLayout } from "../../staging/layout.js";
import type { CommonFlags } from "../command.js";
import { command, parsedBy } from "../command.js";
import { answer } from "../output.js";
import { refuseDeployment, withScheduler } from "../scheduler.js";

interface Flags extends CommonFlags {
  olderThan: number;
  dryRun?: boolean;
}

export function cleanCommand(): Command {
  return command(
    "clean",
    "Free the stored files that only old jobs need",
    "drover clean --older-than 7d --dry-run",
  )
    .addOption(
      new Option("--older-than <duration>", "keep the files of jobs that ended within this time")
        .argParser(parsedBy(seconds))
        .default(30 * 86_400, "30d"),
    )
    .option("--dry-run", "only say how much would be freed")
    .action(async (flags: Flags) => {
      refuseDeployment(flags, "clean");
      const { cleanStore } = await import("../../staging/clean.js");
      const { olderThan, dryRun = false } = flags;
      const layout = new StoreLayout(resolve(flags.state, FILE_STORE_FOLDER));
      const freed = await withScheduler(flags, "look", ({ client }) =>
        cleanStore(layout, { dryRun, needsOf: (job) => needsOf(client, job, Date.now() - olderThan * 1000) }),
      );
      const amount = `${plural(freed.files, "stored file")}, ${formatMiB(freed.bytes / MIB)}`;
      answer(flags, { ...freed, dryRun }, () => `${dryRun ? "This would free" : "Freed"} ${amount}.`);
    });
}

/** A job that cannot be read may yet be restored, so its files are kept. */
async function needsOf(client: DroverClient, job: string, endedSince: number): Promise<JobNeeds> {
  try {
    const { endedAt } = await client.call("job", { job });
    return endedAt === undefined || Date.parse(endedAt) > endedSince ? "contents" : "manifests";
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return error instanceof NotFoundError ? "nothing" : "contents";
  }
}
