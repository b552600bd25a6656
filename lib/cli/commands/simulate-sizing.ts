import type { Command } from "commander";
import { formatMiB, plural } from "../../model/units.js";
import type { SizingSimulation } from "../../simulate/sizing.js";
import { type CommonFlags, command } from "../command.js";
import { answer, warn } from "../output.js";
import { type Column, table } from "../table.js";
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
      const { tasks, leftOut, assumedRequestMiB } = await readTrace(file);
      if (leftOut > 0) {
        warn(
          `left out ${plural(leftOut, "row")} that did not complete, or had no memory, realtime or peak_rss`,
        );
      }
      const simulation = simulateSizing(tasks);
      const result = assumedRequestMiB === undefined ? simulation : withoutRequests(simulation);
      answer(flags, result, () => render(simulation, assumedRequestMiB));
    });
}

/** Leaves the requests out of a result, because a request that was only assumed makes no fair comparison. */
function withoutRequests({ requested: _all, processes, ...totals }: SizingSimulation): object {
  return { ...totals, processes: processes.map(({ requested: _own, ...result }) => result) };
}

function render(simulation: SizingSimulation, assumedRequestMiB: number | undefined): string {
  const { processes, tasks, requested, learned } = simulation;
  const rows = [
    ...processes.map((row) => ({ ...row, process: shortName(row.process, processes) })),
    { ...simulation, process: "(all)" },
  ];
  // A short trace would otherwise show nothing but zeros.
  const digits = simulation.usedGiBHours < 0.1 ? 4 : 1;
  const hours = (amount: number): string =>
    amount.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  const figure = { align: "right", overflow: "keep" } as const;
  const columns: Column<(typeof rows)[number]>[] = [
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
  ];
  const hasRequests = assumedRequestMiB === undefined;
  return paragraphs(
    table(
      rows,
      columns.filter(({ title }) => hasRequests || !["REQUESTED", "SAVED"].includes(title)),
    ),
    wrap(
      `Memory is in GiB-hours. Over ${plural(tasks, "task")}, learned sizes cause ` +
        `${plural(learned.outOfMemory, "kill")}${hasRequests ? `, and the requests ${requested.outOfMemory}` : ""}. ` +
        "Each kill is counted as a whole run, and is retried.",
    ),
    hasRequests
      ? undefined
      : wrap(
          `The trace records no requests, so each process starts from Drover's default of ${formatMiB(assumedRequestMiB)}. ` +
            "To compare with your requests, add memory to trace.fields in nextflow.config.",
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
