import { resolveConfig } from "../config/resolve.js";
import { readText } from "../formats/text.js";
import type { ClassEntry } from "../model/config-file.js";
import { describeProblem, InputError, type Problem, quote } from "../model/errors.js";
import { MAX_DOCUMENT_BYTES, MAX_PROBLEMS } from "../model/input-limits.js";
import { suggest } from "../model/parse.js";
import { convertClasses, valueIn } from "./ducc-classes.js";
import { checkPools, clusterName } from "./ducc-pools.js";
import { type Block, type Findings, family, parseBlocks } from "./ducc-syntax.js";

interface ImportedConfig {
  clusters?: { name: string; backend: { type: "agents" } }[];
  classes?: ClassEntry[];
  users?: { name: string; allotment?: string }[];
}

/** As many as a configuration may have, which also bounds the work of following parents. */
const MAX_POOLS_AND_CLASSES = 1000;

/** The configuration equivalent to a `ducc.classes` or `ducc.users` file, and what could not be carried over. */
export async function importDucc(file: string): Promise<{ config: ImportedConfig; warnings: Problem[] }> {
  const blocks = parseBlocks(await readText(file, MAX_DOCUMENT_BYTES), file);
  const problems: Problem[] = [];
  const warnings: Problem[] = [];
  const findings: Findings = {
    refuse: (line, message) => problems.push({ file, line, message }),
    warn: (line, message) => warnings.push({ file, line, message }),
  };
  const stopIfRefused = (): void => {
    if (problems.length > 0) throw new InputError(inOrder(problems).slice(0, MAX_PROBLEMS));
  };

  if (blocks.length === 0) findings.refuse(undefined, "has no Class, Nodepool or User block");
  if (blocks.filter(({ type }) => type !== "User").length > MAX_POOLS_AND_CLASSES) {
    findings.refuse(undefined, `has more than ${MAX_POOLS_AND_CLASSES} pools and classes`);
  }
  stopIfRefused();

  const pools = family(blocks, "Nodepool", findings);
  const classes = family(blocks, "Class", findings);
  const users = family(blocks, "User", findings);
  // What a block inherits is not known until its parents are sound.
  stopIfRefused();

  await checkPools([...pools.values()], file, findings);
  const config: ImportedConfig = {
    clusters: unlessEmpty(
      [...pools.keys()].map((pool) => ({ name: clusterName(pool), backend: { type: "agents" } })),
    ),
    classes: unlessEmpty(convertClasses(classes, pools, findings)),
    users: unlessEmpty([...users.values()].map((user) => convertUser(user, findings))),
  };
  stopIfRefused();

  // The document as it will be read back, which has no undefined keys.
  const document: ImportedConfig = JSON.parse(JSON.stringify(config));
  checkAsConfig(document, { clusters: pools, classes, users }, findings);
  stopIfRefused();
  return { config: document, warnings: inOrder(warnings) };
}

function convertUser(user: Block, findings: Findings): { name: string; allotment?: string } {
  for (const [key, { line }] of user.pairs) {
    if (key === "max-allotment") continue;
    if (key.includes("."))
      findings.warn(line, `${quote(key)} is left out: a user's limits hold across all classes`);
    else findings.refuse(line, `a User has no key ${quote(key)}; ${suggest(key, ["max-allotment"])}`);
  }
  const gigabytes = valueIn(user, "max-allotment", "number", findings);
  return { name: user.name, allotment: gigabytes && `${gigabytes} GB` };
}

/** Makes Drover's own checks, and places each problem at the line from which its cause came. */
function checkAsConfig(
  document: unknown,
  sources: Record<string, Map<string, Block>>,
  findings: Findings,
): void {
  try {
    resolveConfig(document, "agents");
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    for (const { path: [section = "", at = -1, key = ""] = [], message } of error.problems) {
      const block = [...(sources[section]?.values() ?? [])][Number(at)];
      const line = block?.pairs.get(String(key))?.line ?? block?.line;
      findings.refuse(line, block ? `${key} of ${quote(block.name)}: ${message}` : message);
    }
  }
}

function unlessEmpty<Entry>(entries: Entry[]): Entry[] | undefined {
  return entries.length > 0 ? entries : undefined;
}

/** By line, and once each: every class that inherits a pair finds the same thing about it. */
function inOrder(problems: Problem[]): Problem[] {
  const distinct = new Map(problems.map((problem) => [describeProblem(problem), problem]));
  return [...distinct.values()].sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
}
