import { resolveConfig } from "../config/resolve.js";
import { readText } from "../formats/text.js";
import type { ClassEntry } from "../model/config-file.js";
import { describeProblem, InputError, type Problem, quote } from "../model/errors.js";
import { MAX_DOCUMENT_BYTES, MAX_PROBLEMS } from "../model/input-limits.js";
import { suggest } from "../model/parse.js";
import { convertClasses, valueIn } from "./ducc-classes.js";
import { checkPools, clusterName } from "./ducc-pools.js";
import { blocksByName, type Diagnostics, type DuccBlock, parseBlocks } from "./ducc-syntax.js";

interface ImportedConfig {
  clusters?: { name: string; backend: { type: "agents" } }[];
  classes?: ClassEntry[];
  users?: { name: string; allotment?: string }[];
}

/** A configuration may have no more than this, and the limit also bounds the work of following parents. */
const MAX_POOLS_AND_CLASSES = 1000;

/** Converts a `ducc.classes` or `ducc.users` file to a configuration, with a warning for each thing left out. */
export async function importDucc(file: string): Promise<{ config: ImportedConfig; warnings: Problem[] }> {
  const blocks = parseBlocks(await readText(file, MAX_DOCUMENT_BYTES), file);
  const problems: Problem[] = [];
  const warnings: Problem[] = [];
  const diagnostics: Diagnostics = {
    refuse: (line, message) => problems.push({ file, line, message }),
    warn: (line, message) => warnings.push({ file, line, message }),
  };
  const stopIfRefused = (): void => {
    if (problems.length > 0) throw new InputError(sortedByLine(problems).slice(0, MAX_PROBLEMS));
  };

  if (blocks.length === 0) diagnostics.refuse(undefined, "has no Class, Nodepool or User block");
  if (blocks.filter(({ type }) => type !== "User").length > MAX_POOLS_AND_CLASSES) {
    diagnostics.refuse(undefined, `has more than ${MAX_POOLS_AND_CLASSES} pools and classes`);
  }
  stopIfRefused();

  const pools = blocksByName(blocks, "Nodepool", diagnostics);
  const classes = blocksByName(blocks, "Class", diagnostics);
  const users = blocksByName(blocks, "User", diagnostics);
  // What a block inherits is not known until its parents are known to be valid.
  stopIfRefused();

  await checkPools([...pools.values()], file, diagnostics);
  const config: ImportedConfig = {
    clusters: unlessEmpty(
      [...pools.keys()].map((pool) => ({ name: clusterName(pool), backend: { type: "agents" } })),
    ),
    classes: unlessEmpty(convertClasses(classes, pools, diagnostics)),
    users: unlessEmpty([...users.values()].map((user) => convertUser(user, diagnostics))),
  };
  stopIfRefused();

  // The round trip drops undefined keys, so the document is checked as it will be read back.
  const document: ImportedConfig = JSON.parse(JSON.stringify(config));
  checkAsConfig(document, { clusters: pools, classes, users }, diagnostics);
  stopIfRefused();
  return { config: document, warnings: sortedByLine(warnings) };
}

function convertUser(user: DuccBlock, diagnostics: Diagnostics): { name: string; allotment?: string } {
  for (const [key, { line }] of user.pairs) {
    if (key === "max-allotment") continue;
    if (key.includes("."))
      diagnostics.warn(line, `${quote(key)} is left out: a user's limits hold across all classes`);
    else diagnostics.refuse(line, `a User has no key ${quote(key)}; ${suggest(key, ["max-allotment"])}`);
  }
  const gigabytes = valueIn(user, "max-allotment", "number", diagnostics);
  return { name: user.name, allotment: gigabytes && `${gigabytes} GB` };
}

/** Makes Drover's own checks, and places each problem at the line from which its cause came. */
function checkAsConfig(
  document: unknown,
  sources: Record<string, Map<string, DuccBlock>>,
  diagnostics: Diagnostics,
): void {
  try {
    resolveConfig(document, "agents");
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    for (const { path: [section = "", at = -1, key = ""] = [], message } of error.problems) {
      const block = [...(sources[section]?.values() ?? [])][Number(at)];
      const line = block?.pairs.get(String(key))?.line ?? block?.line;
      diagnostics.refuse(line, block ? `${key} of ${quote(block.name)}: ${message}` : message);
    }
  }
}

function unlessEmpty<Entry>(entries: Entry[]): Entry[] | undefined {
  return entries.length > 0 ? entries : undefined;
}

/** Sorts problems by line and drops repeats, which arise when several classes inherit the same faulty pair. */
function sortedByLine(problems: Problem[]): Problem[] {
  const distinct = new Map(problems.map((problem) => [describeProblem(problem), problem]));
  return [...distinct.values()].sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
}
