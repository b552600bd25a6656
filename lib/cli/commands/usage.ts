import { type Command, Option } from "commander";
import { formatHours } from "../../client/wording.js";
import { type UsageBy, type UsageRow, usageBySchema, usageRowKey } from "../../model/usage.js";
import { type CommonFlags, command, pointInTime, TIME_HELP } from "../command.js";
import { answer } from "../output.js";
import { describePlace, withScheduler } from "../scheduler.js";
import { type Column, table } from "../table.js";
import { lines, localTime } from "../text.js";

interface Flags extends CommonFlags {
  by: UsageBy;
  since?: string;
  until?: string;
}

const DEFAULT_PERIOD_MS = 30 * 86_400_000;

export function usageCommand(): Command {
  return command(
    "usage",
    "Say who used how much",
    "drover usage --since 30d --by user",
    "drover usage --since 2026-11-01 --until 2026-12-01 --by class",
  )
    .addOption(
      new Option("--by <what>", "what each row stands for").choices(usageBySchema.options).default("user"),
    )
    .option("--since <time>", `${TIME_HELP} (default: 30 days before --until)`, pointInTime)
    .option("--until <time>", "likewise (default: now)", pointInTime)
    .action(async (flags: Flags) => {
      const { by, until } = flags;
      const since =
        flags.since ?? new Date((until ? Date.parse(until) : Date.now()) - DEFAULT_PERIOD_MS).toISOString();
      const usage = await withScheduler(flags, "look", ({ client }) => client.usage({ by, since, until }));
      const period = `from ${localTime(since)} to ${until ? localTime(until) : "now"}`;
      answer(flags, { usage }, () =>
        usage.length > 0
          ? lines(`The tasks that ended ${period} had booked:`, render(usage, by))
          : `No task ended ${period} ${describePlace(flags)}.`,
      );
    });
}

function render(rows: UsageRow[], by: UsageBy): string {
  const hours = (title: string, amount: "cpuHours" | "memoryGiBHours" | "gpuHours"): Column<UsageRow> => ({
    title,
    align: "right",
    overflow: "keep",
    cell: (row) => (row[amount] > 0 || amount !== "gpuHours" ? formatHours(row[amount]) : ""),
  });
  return table(rows, [
    { title: by.toUpperCase(), cell: usageRowKey, overflow: by === "job" ? "keep" : undefined },
    { title: "NAME", cell: ({ name }) => name },
    { title: "USER", cell: ({ job, user }) => job && user },
    { title: "TASKS", cell: ({ tasks }) => tasks },
    hours("CPU HOURS", "cpuHours"),
    hours("GiB HOURS", "memoryGiBHours"),
    hours("GPU HOURS", "gpuHours"),
  ]);
}
