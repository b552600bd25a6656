import { dirname, parse, resolve } from "node:path";
import { describeProblem, InputError, type Path, type Problem } from "../model/errors.js";
import { variableFault } from "../model/fields.js";
import { nameGroups } from "../model/group-names.js";
import { MAX_DOCUMENT_BYTES, MAX_GROUPS, MAX_ITEM_BYTES, MAX_PROBLEMS } from "../model/input-limits.js";
import { jobFileSchema } from "../model/job-file.js";
import { isMapping, Problems } from "../model/parse.js";
import { checkFileLimits, type LoadedFile, parseDocument } from "./document.js";
import { itemSourcesOf, knownOutputs, mentionedVariables } from "./item-sources.js";
import { pastedCommandWarning } from "./paste-faults.js";
import { readStandardInput, readText, STANDARD_INPUT } from "./text.js";

type Keys = Record<string, unknown>;

/**
 * Reads a job file and the item files that it names. `env` holds the `--env` flags, which override the variables of
 * `defaults` and of every group. The path `-` is standard input, whose folder is the current one.
 */
export async function readJobFile(
  given: string,
  { env = {} }: { env?: Record<string, string> } = {},
): Promise<LoadedFile> {
  const file = given === "-" ? STANDARD_INPUT : given;
  const reading = given === "-" ? readStandardInput(MAX_DOCUMENT_BYTES) : readText(file, MAX_DOCUMENT_BYTES);
  const loaded = parseDocument(file, await reading);
  if (!isMapping(loaded.document)) {
    const fault = loaded.document === undefined ? "is empty" : "is not a job";
    throw loaded.locate(
      new InputError([
        { file, line: 1, message: `${fault}: a job has groups, each with a name and a command` },
      ]),
    );
  }
  const problems = new Problems();
  for (const variable of Object.keys(env)) {
    const fault = variableFault(variable);
    if (fault) problems.include({ message: `--env ${variable}: ${fault}` });
  }

  problems.throwIfAny();

  const document: Keys = { name: parse(file).name, ...loaded.document };
  const blocks = copySettingsBlocks(document);
  const sources = new Map<string, { file: string; lines: number[] }>();
  const settings = blocks.map(({ keys }) => keys);
  const job = {
    folder: dirname(file),
    mentioned: mentionedVariables(settings),
    outputs: knownOutputs(settings, document.defaults),
  };
  const warnings: Problem[] = pastedCommandWarnings(blocks).map((warning) => ({ ...warning, file }));
  let bytes = 0;
  for (const { keys, path } of blocks) {
    if (path[0] !== "defaults" && Object.keys(env).length > 0 && isMapping(keys.env ?? {})) {
      keys.env = { ...Object(keys.env), ...env };
    }
    for (const source of itemSourcesOf(keys, job)) {
      if (bytes > MAX_ITEM_BYTES) break;
      try {
        const { items, lines, warnings: own } = await source.read();
        warnings.push(...own);
        if (source.file) sources.set([...path, ...source.list].join(), { file: source.file, lines });
        bytes += JSON.stringify(items).length;
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        for (const problem of error.problems)
          problems.include(locateAtReference([...path, ...source.reference], problem));
      }
    }
  }
  if (bytes > 0) checkFileLimits(file, document);

  function inItemsFile(problem: Problem): Problem {
    const { path = [] } = problem;
    const at = path.findLastIndex((key) => typeof key === "number");
    const source = sources.get(path.slice(0, at).join());
    return source ? { ...problem, file: source.file, line: source.lines[Number(path[at])] } : problem;
  }
  function locate(error: InputError): InputError {
    return loaded.locate(error.withProblems(error.problems.map(inItemsFile)));
  }
  if (problems.list.length > 0) {
    problems.parse(jobFileSchema, document, []);
    throw locate(nameGroups(new InputError(problems.list), document));
  }
  const read = [...sources.values()].map((source) => resolve(source.file));
  return {
    document,
    folder: loaded.folder,
    locate,
    filesRead: [...new Set([...loaded.filesRead, ...read])],
    warnings,
  };
}

/**
 * Replaces `defaults`, `onEnd` and each group with a copy, and returns the copies. They can then be edited safely even if a
 * YAML alias shares the originals.
 */
function copySettingsBlocks(document: Keys): { keys: Keys; path: Path }[] {
  const blocks: { keys: Keys; path: Path }[] = [];
  const copy = (value: unknown, path: Path): unknown => {
    if (!isMapping(value)) return value;
    const keys = { ...value };
    blocks.push({ keys, path });
    return keys;
  };
  if ("defaults" in document) document.defaults = copy(document.defaults, ["defaults"]);
  if ("onEnd" in document) document.onEnd = copy(document.onEnd, ["onEnd"]);
  if (Array.isArray(document.groups) && document.groups.length <= MAX_GROUPS) {
    document.groups = document.groups.map((group, at) => copy(group, ["groups", at]));
  }
  return blocks;
}

function pastedCommandWarnings(blocks: { keys: Keys; path: Path }[]): Problem[] {
  return blocks
    .flatMap(({ keys: { command }, path }) => {
      const message = typeof command === "string" && pastedCommandWarning(command);
      return message ? [{ path: [...path, "command"], message }] : [];
    })
    .slice(0, MAX_PROBLEMS);
}

/** Moves a problem with a whole file, such as its absence, to the place where the job names that file. */
function locateAtReference(path: Path, problem: Problem): Problem {
  return problem.line === undefined ? { path, message: describeProblem(problem) } : problem;
}
