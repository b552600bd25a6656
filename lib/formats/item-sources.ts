import { isAbsolute, join } from "node:path";
import type { Path } from "../model/errors.js";
import { InputError, quote } from "../model/errors.js";
import type { Settings } from "../model/job-file.js";
import { itemsFromSchema } from "../model/job-file.js";
import { isMapping } from "../model/parse.js";
import { isDistinctive, normalizePath, PatternIndex } from "../model/paths.js";
import { glob } from "../staging/walk.js";
import type { ItemList } from "./items.js";
import { readAxis, readItems } from "./items.js";

type Keys = Record<string, unknown>;

/** An item source is a file or a glob that a job file names, and that the `drover` command reads in. */
export interface ItemSource {
  /** These keys lead to the reference, from the group or from `defaults`. */
  reference: Path;
  /** These keys lead to the list that takes its place. */
  list: Path;
  /** A glob has no file. */
  file?: string;
  /** Reads the source, and puts its list in the place of the reference. */
  read(): Promise<ItemList>;
}

/** Holds what reading one source needs to know of the whole job file. */
interface Surroundings {
  folder: string;
  mentioned: string[];
  outputs: PatternIndex<{ pattern: string }>;
}

/** Returns the sources that one group, or `defaults`, names. A malformed one is left for admission to refuse. */
export function itemSourcesOf(keys: Keys, job: Surroundings): ItemSource[] {
  const inFolder = (name: string): string => (isAbsolute(name) ? name : join(job.folder, name));
  return [...itemsSource(keys, inFolder, job), ...axisSources(keys, inFolder)];
}

function itemsFromOf(keys: Keys): Exclude<Settings["itemsFrom"], string> {
  if ("items" in keys || "count" in keys || "range" in keys) return undefined;
  const given = itemsFromSchema.safeParse(keys.itemsFrom).data;
  return typeof given === "string" ? { file: given } : given;
}

function itemsSource(keys: Keys, inFolder: (name: string) => string, job: Surroundings): ItemSource[] {
  const from = itemsFromOf(keys);
  // The scheduler reads a list that another group writes.
  if (!from || from.group !== undefined) return [];
  const file = from.file === undefined ? undefined : inFolder(from.file);
  const read = async (): Promise<ItemList> => {
    const list = await (file ? readItems(file, job.mentioned, from.groupBy) : matchingPaths(job, from.glob));
    keys.items = list.items;
    delete keys.itemsFrom;
    return list;
  };
  return [{ reference: ["itemsFrom"], list: ["items"], file, read }];
}

/** What an earlier run has published is no item, or each run would have more items than the last. */
async function matchingPaths({ folder, outputs }: Surroundings, pattern = ""): Promise<ItemList> {
  const found = await glob(folder, normalizePath(pattern));
  const paths = found.filter(({ stats }) => !pattern.endsWith("/") || stats.isDirectory());
  if (paths.length === 0) throw new InputError(`no path matches ${quote(pattern)}`);
  const items = paths.map(({ path }) => path).filter((path) => outputs.covering(path).next().done);
  if (items.length === 0)
    throw new InputError(
      `only the job's own outputs match ${quote(pattern)}: list them in a file, and use itemsFrom: { group, file }`,
    );
  return { items, lines: [], warnings: [] };
}

const ITEM = /\$(?:DROVER_ITEM\b|\{DROVER_ITEM\})/g;

/** Returns the outputs that are known before any item is: those with no variable, or with only a glob's item. */
export function knownOutputs(blocks: Keys[], defaults: unknown): Surroundings["outputs"] {
  const patterns = blocks.flatMap((own) => {
    const keys: Keys = { ...Object(defaults), ...own };
    const items = itemsFromOf(keys)?.glob;
    return [keys.outputs]
      .flat()
      .map((output) => (isMapping(output) ? output.path : output))
      .filter((path) => typeof path === "string")
      .filter((path) => isDistinctive(path.replace(ITEM, "")))
      .map((path) => normalizePath(path.replace(ITEM, (text) => items ?? text)))
      .filter((pattern) => !pattern.includes("$"));
  });
  return new PatternIndex([...new Set(patterns)].map((pattern) => ({ pattern })));
}

function axisSources(keys: Keys, inFolder: (name: string) => string): ItemSource[] {
  return Object.entries(isMapping(keys.matrix) ? keys.matrix : {}).flatMap(([variable, axis]) => {
    if (!isMapping(axis) || typeof axis.file !== "string" || Object.keys(axis).length > 1) return [];
    const file = inFolder(axis.file);
    const read = async (): Promise<ItemList> => {
      const list = await readAxis(file);
      keys.matrix = { ...Object(keys.matrix), [variable]: list.items };
      return list;
    };
    return [{ reference: ["matrix", variable], list: ["matrix", variable], file, read }];
  });
}

/** Returns the variables that commands and paths expand, or dependencies match on, except those that the job sets. */
export function mentionedVariables(blocks: Keys[]): string[] {
  const names = blocks.flatMap(({ command, inputs, outputs, dependsOn }) => [
    ...(JSON.stringify([command, inputs, outputs]).match(/(?<=\$\{?|\benv\.)[A-Za-z_]\w*/g) ?? []),
    ...[dependsOn].flat().flatMap((one) => (isMapping(one) ? [one.keys ?? []].flat().map(String) : [])),
  ]);
  const set = new Set(
    blocks.flatMap(({ env, secrets }) => Object.keys({ ...Object(env), ...Object(secrets) })),
  );
  return [...new Set(names)].filter((name) => !set.has(name));
}
