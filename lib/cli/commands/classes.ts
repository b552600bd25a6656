import type { Command } from "commander";
import type { ClassesReport } from "../../model/capacity-report.js";
import { type CommonFlags, command } from "../command.js";
import { answer } from "../output.js";
import { withScheduler } from "../scheduler.js";
import { table } from "../table.js";

export function classesCommand(): Command {
  return command(
    "classes",
    "List the classes",
    "drover classes",
    "drover classes --config drover.yaml",
  ).action(async (flags: CommonFlags) => {
    const report = await (flags.config === undefined ? classesInUse(flags) : classesOfFile(flags.config));
    answer(flags, report, () => render(report));
  });
}

function classesInUse(flags: CommonFlags): Promise<ClassesReport> {
  return withScheduler(flags, "look", async ({ client, kind }) => {
    // If no runtime is up, the classes come from this folder's configuration file, which the next runtime will use.
    const isDown = kind === "passive" || kind === "empty";
    const file = isDown ? (await import("../configuration.js")).configFileOf(flags) : undefined;
    return file === undefined ? client.call("classes", {}) : classesOfFile(file);
  });
}

async function classesOfFile(file: string): Promise<ClassesReport> {
  const { readConfigFile } = await import("../../formats/config-file.js");
  const { describeClasses } = await import("../../policy/dispatch/classes.js");
  const { resolveConfig } = await import("../../config/resolve.js");
  const { located } = await import("../configuration.js");
  const read = readConfigFile(file);
  return located(read, () => describeClasses(resolveConfig(read.document, "agents")));
}

function render(report: ClassesReport): string {
  const defaults = [report.default, report.defaultFixed, report.defaultReserve];
  return table(report.classes, [
    { title: "CLASS", cell: ({ name }) => name },
    { title: "POLICY", cell: ({ policy }) => policy, overflow: "keep" },
    { title: "TIER", cell: ({ tier }) => tier },
    { title: "WEIGHT", cell: ({ weight }) => weight },
    { title: "DEFAULT", cell: ({ name }) => (defaults.includes(name) ? "yes" : ""), overflow: "keep" },
    { title: "PREEMPTABLE", cell: ({ preemptable }) => (preemptable ? "yes" : "no"), overflow: "keep" },
    { title: "DEBUG CLASS", cell: ({ debugClass }) => debugClass ?? "" },
  ]);
}
