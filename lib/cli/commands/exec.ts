import { basename } from "node:path";
import { type Command, Option } from "commander";
import type { LoadedFile } from "../../formats/document.js";
import { InputError, type Problem, quote } from "../../model/errors.js";
import { MAX_ITEM_BYTES } from "../../model/input-limits.js";
import type { Item } from "../../model/job.js";
import { mebibytes, seconds } from "../../model/units.js";
import { checkedBy, command, positiveNumber, wholeNumber } from "../command.js";
import { isPlainWord, withItemVariable } from "../item-placeholder.js";
import { type RunFlags, runJob, withRunOptions } from "./run.js";

interface Flags extends RunFlags {
  range?: string;
  items?: string;
  name?: string;
  cpus?: number;
  memory?: string;
  time?: string;
  gpus?: number;
  image?: string;
  maxRunning?: number;
}

export function execCommand(): Command {
  const exec = command(
    "exec",
    "Run a command once for each item, with no job file",
    "drover exec 'gzip -k {}' in/*.txt",
    "drover exec './render.sh {}' --range 1-600 --cpus 4 --memory 8GB",
    "find . -name '*.wav' | drover exec 'flac {}' --items -",
  )
    .argument("<command>", "a line for the shell, in which {} stands for the item")
    .argument("[items...]", "the items; put -- before them if one starts with a dash")
    .addOption(new Option("--range <numbers>", "take these numbers as items, as in 1-600").conflicts("items"))
    .option("--items <file>", "read the items from a list or a table, or from standard input with -")
    .option("--name <name>", "the name of the job and its group (default: the command's first word)")
    .option("--cpus <count>", "cpus for each task (default: 1)", positiveNumber)
    .option("--memory <size>", "memory for each task (default: 512 MB)", checkedBy(mebibytes))
    .option("--time <duration>", "a time limit for each task", checkedBy(seconds))
    .option("--gpus <count>", "GPUs for each task", wholeNumber(0))
    .option("--image <image>", "run in this container image")
    .option("--max-running <count>", "the most tasks to run at once", wholeNumber(1));
  return withRunOptions(exec).action(async (line: string, items: string[], flags: Flags) =>
    runJob(await jobOf(line, items, flags), flags),
  );
}

async function jobOf(line: string, given: string[], flags: Flags): Promise<LoadedFile> {
  const { range, cpus, memory, time, gpus, image, maxRunning, env, name = nameOf(line) } = flags;
  const { items, warnings } = await itemsOf(line, given, flags);
  const { command, usesItem, isParsedAgain } = withItemVariable(line);
  const hasItems = items !== undefined || range !== undefined;
  if (usesItem && !hasItems)
    throw new InputError("the command has {}, and there are no items: list them, or give --range or --items");
  if (hasItems && !usesItem && !line.includes("$"))
    warnings.push({ message: "the command has no {}, so it is the same for every item" });
  if (isParsedAgain) requirePlainWords(items ?? []);

  const resources = (cpus ?? memory ?? time ?? gpus) === undefined ? undefined : { cpus, memory, time, gpus };
  const group = { name, command, items, range, env, image, maxRunning, resources };
  return {
    // The keys that are undefined are dropped, as they would be on their way to the API.
    document: JSON.parse(JSON.stringify({ name, groups: [group] })),
    folder: process.cwd(),
    locate: (error) =>
      error.withProblems(error.problems.map((one) => ({ ...one, path: one.path?.slice(2) }))),
    filesRead: [],
    warnings,
  };
}

/** Returns the name of the first program, without its folder. */
function nameOf(line: string): string {
  const [first = ""] = line.split(/[\s;&|()<>]+/).filter((word) => word && !word.includes("="));
  return /^\w[\w.+-]{0,63}$/.test(basename(first)) ? basename(first) : "exec";
}

async function itemsOf(
  line: string,
  given: string[],
  { items: file, range }: Flags,
): Promise<{ items?: (string | Item)[]; warnings: Problem[] }> {
  if (given.length > 0 && (file ?? range) !== undefined)
    throw new InputError(
      `${file === undefined ? "--range" : "--items"} cannot go with items after the command`,
    );
  if (file === undefined) return { items: given.length > 0 ? given : undefined, warnings: [] };
  if (file !== "-") {
    const { readItems } = await import("../../formats/items.js");
    return readItems(file, line.match(/(?<=\$\{?)[A-Za-z_]\w*/g) ?? []);
  }
  // These lines usually come from a program such as find, so spaces and a leading # belong to the items.
  const { readStandardInput } = await import("../../formats/text.js");
  const items = (await readStandardInput(MAX_ITEM_BYTES)).split("\n").filter((item) => item.trim());
  if (items.length === 0) throw new InputError("standard input has no items");
  return { items, warnings: [] };
}

function requirePlainWords(items: (string | Item)[]): void {
  const values = items.map((item) => (typeof item === "string" ? item : (item.value ?? "")));
  const unsafe = values.find((value) => !isPlainWord(value));
  if (unsafe === undefined) return;
  throw new InputError(
    `the item ${quote(unsafe)} would be read as code, because the command passes {} to eval, ssh, arithmetic ` +
      "or the like: pass it to a script as an argument instead",
  );
}
