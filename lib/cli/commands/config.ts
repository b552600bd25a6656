import { resolve } from "node:path";
import type { Command } from "commander";
import { type CommonFlags, command } from "../command.js";
import { answer, say, warn } from "../output.js";
import { withScheduler } from "../scheduler.js";
import { lines, oneLine, wrap } from "../text.js";

const FILE_HELP = "default: --config, else ./drover.yaml";

export function configCommand(): Command {
  return command(
    "config",
    "Show, check or apply the configuration",
    "drover config",
    "drover config apply drover.yaml --stack Drover",
  )
    .addCommand(
      command("show", "Print the active configuration", "drover config show > drover.yaml").action(show),
      { isDefault: true },
    )
    .addCommand(
      command("check", "Check a configuration, and store nothing", "drover config check drover.yaml")
        .argument("[file]", FILE_HELP)
        .action(check),
    )
    .addCommand(
      command("apply", "Make a configuration active, with its scripts", "drover config apply drover.yaml")
        .argument("[file]", FILE_HELP)
        .action(applyFile),
    );
}

async function show(flags: CommonFlags): Promise<void> {
  const { dump } = await import("js-yaml");
  const report = await withScheduler(flags, "look", async ({ client, kind }) => {
    if (kind !== "empty") return client.call("config", {});
    const { startingConfiguration } = await import("../configuration.js");
    return { version: 0, document: (await startingConfiguration(client, flags))?.document };
  });
  const origin =
    "appliedAt" in report && report.appliedAt
      ? `Version ${report.version}, applied by ${report.appliedBy} at ${report.appliedAt}`
      : "No configuration has been applied yet";
  answer(flags, report, () => lines(`# ${oneLine(origin)}.`, dump(report.document ?? {}, { noRefs: true })));
}

async function check(named: string | undefined, flags: CommonFlags): Promise<void> {
  const { apply, DEFAULT_CONFIG_FILE } = await import("../configuration.js");
  const { configurationFor } = await import("../configure.js");
  const file = named ?? flags.config ?? DEFAULT_CONFIG_FILE;
  const result = await withScheduler(flags, "look", async (scheduler) =>
    apply(scheduler.client, await configurationFor(scheduler, file, flags), true),
  );
  answer(
    flags,
    result,
    () => `${file} is valid${result.changed ? "" : ", and is the active configuration"}.`,
  );
}

async function applyFile(named: string | undefined, flags: CommonFlags): Promise<void> {
  const { configFileOf, DEFAULT_CONFIG_FILE } = await import("../configuration.js");
  const { configurationFor, activateConfiguration } = await import("../configure.js");
  const file = named ?? flags.config ?? DEFAULT_CONFIG_FILE;
  await withScheduler(flags, "store", async (scheduler) => {
    const result = await activateConfiguration(
      scheduler,
      await configurationFor(scheduler, file, flags),
      flags,
    );
    answer(flags, result, () =>
      result.changed
        ? `Applied ${file} as version ${result.version}.`
        : `${file} is already active, as version ${result.version}.`,
    );
    if (scheduler.kind !== "passive") return;
    const defaultFile = configFileOf({ ...flags, config: undefined });
    if (defaultFile !== undefined && resolve(defaultFile) !== resolve(file))
      warn(`a runtime started in this folder will apply ${defaultFile} in its place.`);
    else say(wrap("No runtime is up. It takes effect at the next `serve`, `run` or `wait`."));
  });
}
