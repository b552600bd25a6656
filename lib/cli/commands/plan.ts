import type { Command } from "commander";
import type { Plan } from "../../model/report.js";
import { describeSize, NOTHING } from "../../model/resources.js";
import { plural } from "../../model/units.js";
import { command } from "../command.js";
import { answer } from "../output.js";
import { heading } from "../report/words.js";
import type { SubmitFlags } from "../submission.js";
import { lines, oneLine, paint, paragraphs, wrap } from "../text.js";
import { envOption, FILE_HELP } from "./submit.js";

export function planCommand(): Command {
  return command(
    "plan",
    "Say what a job would get, and write nothing",
    "drover plan job.yaml --config drover.yaml",
  )
    .argument("<file>", FILE_HELP)
    .addOption(envOption())
    .action(async (file: string, flags: SubmitFlags) => {
      const { readJobFile } = await import("../../formats/job-file.js");
      const { planJob } = await import("../submission.js");
      const plan = await planJob(await readJobFile(file, { env: flags.env }), flags);
      answer(flags, plan, () => render(plan));
    });
}

function render({ class: className, groups, warnings }: Plan): string {
  const tasks = groups.reduce((sum, group) => sum + group.tasks, 0);
  const label = (text: string): string => paint("dim", `  ${text}`.padEnd(21));
  return paragraphs(
    wrap(`${plural(tasks, "task")} in ${plural(groups.length, "group")} would run in class ${className}.`),
    ...groups.map(({ name, tasks, cluster, rationale, ladder, notes }) => {
      const [first, ...retries] = ladder.map((size) => describeSize({ ...NOTHING, ...size }));
      return lines(
        `${heading(oneLine(name))}, ${plural(tasks, "task")}`,
        wrap(`${cluster}: ${rationale}`, label("cluster")),
        first && wrap(first, label("first attempt")),
        wrap(retries.length > 0 ? retries.join("\nthen ") : "the task fails", label("if out of memory")),
        ...notes.map((note) => wrap(note, label("note"))),
      );
    }),
    lines(...warnings.map((warning) => wrap(warning, `${paint("yellow", "warning:")} `))),
  );
}
