import type { Command } from "commander";
import { plural } from "../../model/units.js";
import type { SizingSimulation } from "../../simulate/sizing.js";
import { type CommonFlags, command } from "../command.js";
import { answer, warn } from "../output.js";
import { table } from "../table.js";
import { paragraphs, wrap } from "../text.js";

export function simulateSizingCommand(): Command {
  return command(
    "sizing",
    "Replay a Nextflow trace, and see what learned sizes would save",
    "drover simulate sizing trace.txt",
  )
    .argument("<file>", "a Nextflow trace, raw or in human units")
    .action(async (file: string, flags: CommonFlags) => {
      const { readTrace } = await import("../../simulate/sizing-trace.js");
      const { simulateSizing } = await import("../../simulate/sizing.js");
      const { tasks, leftOut } = await readTrace(file);
      if (leftOut > 0) {
        warn(
          `left out ${plural(leftOut, "row")} that did not complete, or had no memory, realtime or peak_rss`,
        );
      }
      const simulation = simulateSizing(tasks);
      answer(flags, simulation, () => render(simulation));
    });
}

function render(simulation: SizingSimulation): string {
  const { processes, tasks, requested, learned } = simulation;
  const rows = [
    ...processes.map((row) => ({ ...row, process: shortName(row.process, processes) })),
    { ...simulation, process: "(all)" },
  ];
  const hours = (amount: number): string =>
    amount.toLocaleString("en-US", { minimumFractionDigits: 1, maximumFractionDigits: 1 });
  const figure = { align: "right", overflow: "keep" } as const;
  return paragraphs(
    table(rows, [
      { title: "PROCESS", cell: (row) => row.process, overflow: "wrap" },
      { title: "TASKS", cell: (row) => row.tasks },
      { title: "USED", cell: (row) => hours(row.usedGiBHours), ...figure },
      { title: "REQUESTED", cell: (row) => hours(row.requested.allocatedGiBHours), ...figure },
      { title: "LEARNED", cell: (row) => hours(row.learned.allocatedGiBHours), ...figure },
      {
        title: "SAVED",
        cell: (row) => saving(row.requested.allocatedGiBHours, row.learned.allocatedGiBHours),
        ...figure,
      },
      { title: "KILLS", cell: (row) => row.learned.outOfMemory },
    ]),
    wrap(
      `Memory is in GiB-hours. Over ${plural(tasks, "task")}, learned sizes cause ` +
        `${plural(learned.outOfMemory, "kill")}, and the requests ${requested.outOfMemory}. ` +
        "Each kill is counted as a whole run, and is retried.",
    ),
  );
}

function saving(before: number, after: number): string {
  return before > 0 ? `${Math.round(100 * (1 - after / before))}%` : "";
}

/** Returns the shortest ending of a workflow path that tells it from the other processes. */
function shortName(path: string, all: readonly { process: string }[]): string {
  const parts = path.split(":");
  const endings = parts.map((_, at) => parts.slice(-1 - at).join(":"));
  const isShared = (ending: string): boolean =>
    all.some(({ process }) => process !== path && `:${process}`.endsWith(`:${ending}`));
  return endings.find((ending) => !isShared(ending)) ?? path;
}
