import type { Command } from "commander";
import type { DroverClient } from "../../client/client.js";
import type { ResponseOf } from "../../model/routes.js";
import { type CommonFlags, command } from "../command.js";
import { answer } from "../output.js";
import { noteIfPaused, withScheduler } from "../scheduler.js";
import { commandLine, JOB_HELP } from "../target.js";
import { lines } from "../text.js";
import { priorityOption } from "./submit.js";

type Result = ResponseOf<"update">;

export function holdCommand(): Command {
  return command("hold", "Start no more of a job's tasks, until it is released", "drover hold last")
    .argument("<job>", JOB_HELP)
    .action((job: string, flags: CommonFlags) =>
      changeJob(
        flags,
        (client) => client.call("hold", { job }),
        ({ id }) =>
          lines(
            `Job ${id} is held. Its running tasks finish, and no others start.`,
            `\`${commandLine(flags, "release", id)}\` lets it go on.`,
          ),
      ),
    );
}

export function releaseCommand(): Command {
  return command("release", "Let a held job go on", "drover release last")
    .argument("<job>", JOB_HELP)
    .action((job: string, flags: CommonFlags) =>
      changeJob(
        flags,
        (client) => client.call("release", { job }),
        ({ id }) => `Job ${id} is released.`,
      ),
    );
}

export function updateCommand(): Command {
  return command("update", "Change a job that has not ended", "drover update last --priority 90")
    .argument("<job>", JOB_HELP)
    .addOption(priorityOption().makeOptionMandatory())
    .action((job: string, flags: CommonFlags & { priority: number }) =>
      changeJob(
        flags,
        (client) => client.call("update", { job, priority: flags.priority }),
        ({ id, priority }) => `Job ${id} now has priority ${priority}.`,
      ),
    );
}

function changeJob(
  flags: CommonFlags,
  change: (client: DroverClient) => Promise<Result>,
  describe: (result: Result) => string,
): Promise<void> {
  return withScheduler(flags, "look", async (scheduler) => {
    const result = await change(scheduler.client);
    answer(flags, result, () => describe(result));
    if (!result.held) noteIfPaused(scheduler, flags, result.id);
  });
}
