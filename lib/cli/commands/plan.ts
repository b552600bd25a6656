import type { Command } from "commander";
import { count, describeGroupChanges, reusedSuffix } from "../../client/wording.js";
import type { Plan } from "../../model/report.js";
import { describeSize, NOTHING } from "../../model/resources.js";
import { plural } from "../../model/units.js";
import { command } from "../command.js";
import { answer } from "../output.js";
import { heading } from "../report/words.js";
import type { SubmitFlags } from "../submission.js";
import { lines, oneLine, paint, paragraphs, wrap } from "../text.js";
import { envOption, FILE_HELP, withReuseOptions } from "./submit.js";

export function planCommand(): Command {
  return withReuseOptions(
    command(
      "plan",
      "Say what a job would get, and write nothing",
      "drover plan job.yaml --config drover.yaml",
    ),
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

function render({ class: className, cached, groups, warnings }: Plan): string {
  const tasks = groups.reduce((sum, group) => sum + group.tasks, 0);
  const label = (text: string): string => paint("dim", `  ${text}`.padEnd(21));
  return paragraphs(
    wrap(
      `${plural(tasks, "task")} in ${plural(groups.length, "group")} would run in class ${className}${cached ? `, and ${count(cached)} of them would be reused` : ""}.`,
    ),
    ...groups.map((group) => {
      const { name, tasks, awaitsListsFrom, cluster, rationale, ladder, notes } = group;
      const size = awaitsListsFrom
        ? `with tasks from ${oneLine(awaitsListsFrom.join(" and "))}`
        : plural(tasks, "task");
      const [first, ...retries] = ladder.map((size) => describeSize({ ...NOTHING, ...size }));
      return lines(
        `${heading(oneLine(name))}, ${size}${reusedSuffix(group)}`,
        ...describeGroupChanges(group).map((change) =>
          wrap(`${oneLine(name)}: ${change}`, label("not reused")),
        ),
        wrap(`${cluster}: ${rationale}`, label("cluster")),
        first && wrap(first, label("first attempt")),
        wrap(retries.length > 0 ? retries.join("\nthen ") : "the task fails", label("if out of memory")),
        ...notes.map((note) => wrap(note, label("note"))),
      );
    }),
    lines(...warnings.map((warning) => wrap(warning, `${paint("yellow", "warning:")} `))),
  );
}
