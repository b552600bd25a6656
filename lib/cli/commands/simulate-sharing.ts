import type { Command } from "commander";
import type { Config } from "../../model/config.js";
import { InputError } from "../../model/errors.js";
import { formatSeconds, plural } from "../../model/units.js";
import { type CommonFlags, command, wholeNumber } from "../command.js";
import { answer, warn } from "../output.js";
import { lines } from "../text.js";

interface Flags extends CommonFlags {
  cpus?: number;
}

export function simulateSharingCommand(): Command {
  return command(
    "sharing",
    "Replay a workload log through the sharing policy",
    "drover simulate sharing KTH-SP2-1996.swf --cpus 100",
    "drover simulate sharing KTH-SP2-1996.swf --config preempting.yaml",
  )
    .argument("<file>", "a log in the Standard Workload Format")
    .option("--cpus <number>", "the size of the machine (default: the log's MaxProcs)", wholeNumber(1))
    .action(simulate);
}

async function simulate(file: string, flags: Flags): Promise<void> {
  const { readWorkloadLog } = await import("../../simulate/sharing-file.js");
  const { simulateSharing } = await import("../../simulate/sharing.js");
  const config = await configOf(flags);
  const workload = await readWorkloadLog(file);
  const cpus = flags.cpus ?? workload.cpus;
  if (cpus === undefined) {
    throw new InputError([{ file, message: "has no MaxProcs line: give the machine's size with --cpus" }]);
  }
  if (workload.leftOut > 0)
    warn(`Left out ${plural(workload.leftOut, "record")} with no run time or processors.`);

  const result = simulateSharing(workload.jobs, cpus, config);
  const { jobs, finished, meanWaitSeconds, maxWaitSeconds, preemptions } = result;
  if (finished < jobs) {
    warn(
      `${plural(jobs - finished, "job")} could never start: too big for ${plural(cpus, "cpu")}, or for a quota.`,
    );
  }
  answer(flags, result, () =>
    lines(
      `${finished.toLocaleString("en-US")} of ${plural(jobs, "job")} finished on ${plural(cpus, "cpu")}.`,
      `Mean wait     ${formatSeconds(meanWaitSeconds)}`,
      `Longest wait  ${formatSeconds(maxWaitSeconds)}`,
      `Preemptions   ${config.preemption.enabled ? preemptions.toLocaleString("en-US") : "off"}`,
    ),
  );
}

async function configOf(flags: Flags): Promise<Config> {
  const { readConfigFile } = await import("../../formats/config-file.js");
  const { resolveConfig } = await import("../../config/resolve.js");
  const { configFileOf, located } = await import("../configuration.js");
  const file = configFileOf(flags);
  if (file === undefined) return resolveConfig({}, "agents");
  const loaded = readConfigFile(file);
  return located(loaded, () => resolveConfig(loaded.document, "agents"));
}
