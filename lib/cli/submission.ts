import { randomUUID } from "node:crypto";
import { readJobFile } from "../formats/job-file.js";
import type { ResponseOf } from "../model/routes.js";
import type { CommonFlags } from "./command.js";
import { located } from "./configuration.js";
import { activateConfiguration, configurationToUse } from "./configure.js";
import { warn } from "./output.js";
import type { Scheduler } from "./scheduler.js";

export interface SubmitFlags extends CommonFlags {
  env?: Record<string, string>;
  key?: string;
}

/** Reads the file now. What it returns can be called again, with another runtime, and still makes one job. */
export async function prepareSubmission(
  file: string,
  flags: SubmitFlags,
): Promise<(scheduler: Scheduler) => Promise<ResponseOf<"submit">>> {
  const job = await readJobFile(file, { env: flags.env });
  const key = flags.key ?? randomUUID();
  return async (scheduler) => {
    if (scheduler.kind !== "deployed") {
      const configuration = await configurationToUse(scheduler, flags);
      if (configuration) await activateConfiguration(scheduler, configuration, flags);
    } else if (flags.config !== undefined) {
      warn(
        `${flags.config} was not applied: only \`drover config apply\` changes a deployment's configuration.`,
      );
    }
    const submitted = await located(job, () =>
      scheduler.client.submit(job.document, { folder: job.folder, key }),
    );
    submitted.warnings.forEach(warn);
    return submitted;
  };
}
