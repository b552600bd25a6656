import { isAbsolute, join } from "node:path";
import type { Path } from "../model/errors.js";
import { InputError, quote } from "../model/errors.js";
import { itemsFromSchema } from "../model/job-file.js";
import { isMapping } from "../model/parse.js";
import { normalizePath } from "../model/paths.js";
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

/** Returns the sources that one group, or `defaults`, names. A malformed one is left for admission to refuse. */
export function itemSourcesOf(keys: Keys, folder: string, mentioned: string[]): ItemSource[] {
  const inFolder = (name: string): string => (isAbsolute(name) ? name : join(folder, name));
  return [...itemsSource(keys, inFolder, mentioned), ...axisSources(keys, inFolder)];
}

function itemsSource(keys: Keys, inFolder: (name: string) => string, mentioned: string[]): ItemSource[] {
  const given = itemsFromSchema.safeParse(keys.itemsFrom).data;
  if (given === undefined || "items" in keys || "count" in keys || "range" in keys) return [];
  const from = typeof given === "string" ? { file: given } : given;
  // The scheduler reads a list that another group writes.
  if (from.group !== undefined) return [];
  const file = from.file === undefined ? undefined : inFolder(from.file);
  const read = async (): Promise<ItemList> => {
    const list = await (file
      ? readItems(file, mentioned, from.groupBy)
      : matchingPaths(inFolder("."), from.glob));
    keys.items = list.items;
    delete keys.itemsFrom;
    return list;
  };
  return [{ reference: ["itemsFrom"], list: ["items"], file, read }];
}

async function matchingPaths(folder: string, pattern = ""): Promise<ItemList> {
  const found = await glob(folder, normalizePath(pattern));
  const paths = found.filter(({ stats }) => !pattern.endsWith("/") || stats.isDirectory());
  if (paths.length === 0) throw new InputError(`no path matches ${quote(pattern)}`);
  return { items: paths.map(({ path }) => path), lines: [], warnings: [] };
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
