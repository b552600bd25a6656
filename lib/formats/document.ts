import { dirname, resolve } from "node:path";
import { InputError, type Path, type Problem } from "../model/errors.js";
import { checkDocumentLimits, MAX_DOCUMENT_BYTES } from "../model/input-limits.js";
import { pasteFaults } from "./paste-faults.js";
import { parseYaml } from "./yaml.js";

export interface LoadedFile {
  /** This is what the API takes: the file's content, with the content of the files that it names. */
  document: unknown;
  /** This is the absolute path of the folder that holds the file. */
  folder: string;
  /** Adds the file, line and column to each problem found in the document, and sorts the problems by line. */
  locate(error: InputError): InputError;
  /** These are the absolute paths of all the files that were read. */
  filesRead: string[];
  /** These describe what was read in a way that the user may not expect. */
  warnings: Problem[];
}

/**
 * When every line under one of these keys is commented out, the key is treated as absent. Other empty keys, such as
 * `items` or `memory`, are mistakes and are refused.
 */
const OPTIONAL_SECTIONS = new Set<unknown>(
  `defaults dependsOn inputs outputs labels env secrets resources retry placement stragglerHandling clusters localNodes limits presets
  selectors properties dispatch preemption tags volumes quota licenses onEnd`.split(/\s+/),
);

export function parseDocument(file: string, text: string): LoadedFile {
  const { value, positionOf } = parseExplained(file, text);

  function locate(error: InputError): InputError {
    const problems = error.problems.map((problem): Problem => {
      if (problem.file !== undefined || !problem.path) return problem;
      return { ...problem, file, ...positionOf(problem.path) };
    });
    // A value may start on the line below its key.
    const lines = new Set(problems.map((problem) => problem.file === file && problem.line));
    problems.push(...pasteFaults(file, text, (line) => lines.has(line) || lines.has(line - 1)));
    const lineOf = (problem: Problem): number =>
      (problem.file === file && problem.line) || Number.MAX_SAFE_INTEGER;
    return error.withProblems(
      problems.sort((a, b) => lineOf(a) - lineOf(b) || (a.column ?? 0) - (b.column ?? 0)),
    );
  }
  checkFileLimits(file, value, MAX_DOCUMENT_BYTES);
  return {
    document: value,
    folder: dirname(resolve(file)),
    locate,
    filesRead: [resolve(file)],
    warnings: [],
  };
}

/** A parser stops at or after the character that confused it, so the marks of pasting up to there are named too. */
function parseExplained(file: string, text: string): ReturnType<typeof parseYaml> {
  try {
    return parseYaml(file, withoutJsonComments(text), readScalar);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const lastLine = Math.max(...error.problems.map(({ line = 0 }) => line));
    const causes = pasteFaults(file, text, (line) => line <= lastLine);
    throw new InputError([...causes, ...error.problems]);
  }
}

export function checkFileLimits(file: string, document: unknown, itemBytes?: number): void {
  try {
    checkDocumentLimits(document, itemBytes);
  } catch (error) {
    throw error instanceof InputError
      ? new InputError(error.problems.map((one) => ({ ...one, file })))
      : error;
  }
}

/**
 * Converts a scalar to a number or a boolean only if the result prints as it was typed. So `007` and `1.10` stay
 * text, and the schema parses that text where it wants a number. A selector's `properties` have no schema, so their
 * numbers are converted here.
 */
function readScalar(typed: string, path: Path): unknown {
  if (typed === "true" || typed === "false") return typed === "true";
  const number = /^[-+.\d]/.test(typed) ? Number(typed) : Number.NaN;
  const forScript = path[0] === "selectors" && path[2] === "properties";
  if (Number.isFinite(number) && (String(number) === typed || (forScript && !/^0\d/.test(typed))))
    return number;
  if (!/^(|~|null|Null|NULL)$/.test(typed)) return typed;

  const key = path.at(-1);
  if (forScript && path.length > 3) return null;
  if (path.at(-2) === "env") return typed;
  if (key === undefined || OPTIONAL_SECTIONS.has(key)) return undefined;
  if (path.length === 1 && (key === "classes" || key === "users")) return undefined;
  const isText = typeof key === "number" || key === "name" || key === "value" || key === "group";
  return isText && typed !== "" ? typed : null;
}

/** Replaces the `//` and block comments that editors allow in JSON with spaces, so that no position changes. */
function withoutJsonComments(text: string): string {
  if (!/^\s*(\{\s*["/]|\/[/*])/.test(text) || !/\/[/*]/.test(text)) return text;
  return text.replace(
    /"(?:[^"\\\n]+|\\.)*"?|(?<=^|[\s,{[\]}"])(?:\/\/.*|\/\*[\s\S]*?(?:\*\/|$))/g,
    (token) => (token.startsWith('"') ? token : token.replace(/./g, " ")),
  );
}
