import { availableParallelism, totalmem } from "node:os";
import type { Command } from "commander";
import { describeProblem } from "../../model/errors.js";
import { memory } from "../../model/fields.js";
import { MAX_DOCUMENT_BYTES } from "../../model/input-limits.js";
import { MIB } from "../../model/units.js";
import { type CommonFlags, command, parsedBy, wholeNumber } from "../command.js";
import { answer, warn } from "../output.js";

interface Flags extends CommonFlags {
  profile?: string;
  cpus?: number;
  memory?: number;
}

export function importNextflowCommand(): Command {
  return command(
    "nextflow",
    "Turn a pipeline's resources and retry rules into presets",
    "drover import nextflow nextflow.config > drover.yaml",
    "drover import nextflow resources.json --profile f16 --cpus 16 --memory 31GB",
  )
    .argument("<file>", "a .config file or a resources.json")
    .option("--profile <name>", "the profile to import")
    .option("--cpus <count>", "the machine's cpus, which become limits.max.cpus", wholeNumber(1, 1_000_000))
    .option("--memory <size>", "the machine's memory, which becomes limits.max.memory", parsedBy(memory))
    .action(async (file: string, flags: Flags) => {
      const { readText } = await import("../../formats/text.js");
      const { importNextflow } = await import("../../importers/nextflow.js");
      const { dump } = await import("js-yaml");
      const { configuration, warnings } = importNextflow(await readText(file, MAX_DOCUMENT_BYTES), file, {
        profile: flags.profile,
        cpus: flags.cpus,
        memoryMiB: flags.memory,
        thisMachine: { cpus: availableParallelism(), memoryMiB: Math.floor(totalmem() / MIB) },
      });
      for (const warning of warnings) warn(describeProblem(warning));
      answer(flags, configuration, () => dump(configuration, { flowLevel: 4 }));
    });
}
