import { type Command, Option } from "commander";
import { InputError } from "../../model/errors.js";
import { stragglerParameters } from "../../model/job-file.js";
import { plural, seconds } from "../../model/units.js";
import {
  compareSettings,
  MIN_GAIN,
  recommend,
  type StragglerSetting,
  type Trial,
  trySetting,
} from "../../simulate/stragglers.js";
import { type CommonFlags, command, parsedBy } from "../command.js";
import { answer } from "../output.js";
import { table } from "../table.js";
import { lines, paragraphs, wrap } from "../text.js";

interface Flags extends CommonFlags {
  quantile?: number;
  multiplier?: number;
  action?: StragglerSetting["action"];
  minRuntime: number;
}

const ACTIONS = ["speculate", "restart"] as const;

export function simulateStragglersCommand(): Command {
  const { quantile, multiplier } = stragglerParameters.shape;
  return command(
    "stragglers",
    "Replay recorded durations through the straggler rule",
    "drover simulate stragglers durations.csv",
    "drover simulate stragglers durations.csv --quantile 0.5 --multiplier 1.3",
  )
    .argument("<file>", "a table of group, runtime_s, copy_runtime_s and size")
    .option("--quantile <number>", "between 0 and 1 (default: compare several)", parsedBy(quantile))
    .option("--multiplier <number>", "above 1 (default: compare several)", parsedBy(multiplier))
    .addOption(new Option("--action <action>", "(default: restart; when comparing, both)").choices(ACTIONS))
    .addOption(
      new Option("--min-runtime <duration>", "no attempt is a straggler before this")
        .argParser(parsedBy(seconds))
        .default(10, "10s"),
    )
    .action(simulate);
}

async function simulate(file: string, flags: Flags): Promise<void> {
  const setting = settingOf(flags);
  const { readDurations } = await import("../../simulate/stragglers-file.js");
  const groups = await readDurations(file);
  const heading = wrap(
    `${plural(groups.flat().length, "task")} in ${plural(groups.length, "group")}, with a minimum run time of ${flags.minRuntime}s. Time and work are ratios to doing nothing.`,
  );

  if (setting) {
    const trial = trySetting(groups, setting);
    answer(flags, { groups: groups.length, ...trial }, () => paragraphs(heading, tabulate([trial])));
    return;
  }
  const trials = compareSettings(groups, flags.action ? [flags.action] : ACTIONS, flags.minRuntime);
  const best = recommend(trials);
  const { timeRatio = 1, workRatio = 1 } = best ?? {};
  answer(flags, { groups: groups.length, timeRatio, workRatio, recommended: best ?? null, trials }, () =>
    paragraphs(heading, tabulate(trials), advise(best)),
  );
}

/** Returns the setting that the flags name, or `undefined` if they give no threshold. */
function settingOf({
  quantile,
  multiplier,
  action = "restart",
  minRuntime,
}: Flags): StragglerSetting | undefined {
  if (quantile === undefined && multiplier === undefined) return undefined;
  if (quantile === undefined)
    throw new InputError("--multiplier needs --quantile too: a number between 0 and 1, exclusive");
  if (multiplier === undefined) throw new InputError("--quantile needs --multiplier too: a number above 1");
  return { action, quantile, multiplier, minRuntimeSeconds: minRuntime };
}

function tabulate(trials: Trial[]): string {
  return table(trials, [
    { title: "ACTION", cell: (trial) => trial.action },
    { title: "QUANTILE", cell: (trial) => String(trial.quantile), align: "right" },
    { title: "MULTIPLIER", cell: (trial) => String(trial.multiplier), align: "right" },
    { title: "TIME", cell: (trial) => trial.timeRatio.toFixed(3), align: "right" },
    { title: "WORK", cell: (trial) => trial.workRatio.toFixed(3), align: "right" },
    { title: "INTERVENTIONS", cell: (trial) => trial.interventions },
  ]);
}

function advise(best: Trial | undefined): string {
  if (!best) {
    return wrap(
      `Recommended: none. No setting's time saved exceeds its work added by ${MIN_GAIN * 100}%, so leave stragglerHandling out.`,
    );
  }
  return lines(
    `Recommended, for ${best.timeRatio.toFixed(3)} of the time and ${best.workRatio.toFixed(3)} of the work:`,
    "  stragglerHandling:",
    "    type: quantile-deviation",
    `    parameters: { quantile: ${best.quantile}, multiplier: ${best.multiplier} }`,
    `    action: ${best.action}`,
    `    minRuntime: ${best.minRuntimeSeconds}s`,
  );
}
