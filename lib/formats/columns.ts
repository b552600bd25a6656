import { type Problem, quote } from "../model/errors.js";
import { VARIABLE_NAME, variableFault } from "../model/fields.js";
import type { Problems } from "../model/parse.js";
import { parseNumber } from "../model/units.js";
import type { Table } from "./table.js";

/** A variable takes its value from the cell at this position in each row. */
export interface ColumnVariable {
  name: string;
  at: number;
}

/** A column cannot have one of these names, because the shell would stop finding programs, or the value would be lost. */
const SHELL_OWNED =
  /^(PATH|IFS|PWD|OLDPWD|TMPDIR|PPID|S?RANDOM|LINENO|OPTIND|OPTERR|PS[124]|SHLVL|SHELLOPTS|BASH|BASHOPTS|BASHPID)$/;
/** A column may set one of these on purpose, but it changes how programs behave. */
const READ_BY_PROGRAMS =
  /^(HOME|USER|SHELL|LANG|LC_ALL|TZ|TERM|HOSTNAME|SECONDS|UID|LINES|COLUMNS|BASH_ENV|CDPATH|LD_PRELOAD|LD_LIBRARY_PATH)$/;

/** Returns a header's variable, so that `GEO_Accession (exp)` becomes `GEO_Accession_exp`. `at` counts from 0. */
export function variableFor(title: string, at: number): string {
  const joined = title.replace(/[ -]+/g, "_");
  if (VARIABLE_NAME.test(joined)) return joined;
  const words = title.normalize("NFKD").replace(/\p{M}/gu, "").match(/\w+/g);
  return words ? words.join("_").replace(/^\d/, "_$&") : `COLUMN_${at + 1}`;
}

/**
 * Returns the variables that a table's columns become. `mentioned` lists the variables that the job uses. A column
 * that differs from one of them only in letter case is also given that spelling.
 */
export function variablesOf(
  table: Table,
  mentioned: readonly string[],
  problems: Problems,
): { variables: ColumnVariable[]; warnings: Problem[] } {
  const { file, header, headerLine: line, rows } = table;
  const warnings: Problem[] = [];
  const refuse = (message: string): void => problems.include({ file, line, message });
  const warn = (message: string): void => void warnings.push({ file, line, message });

  const columns = header
    .map((title, at) => ({ name: variableFor(title, at), at }))
    .filter(({ at }) => header[at] !== "" || rows.some(({ cells }) => cells[at]));
  const respelt = mentioned
    .filter((name) => !SHELL_OWNED.test(name) && !READ_BY_PROGRAMS.test(name))
    .filter((name) => !columns.some((column) => column.name === name))
    .flatMap((name) =>
      columns
        .filter((column) => column.name.toLowerCase() === name.toLowerCase())
        .map(({ at }) => ({ name, at })),
    );
  const positions = new Map<string, number[]>();
  for (const { name, at } of [...columns, ...respelt])
    positions.set(name, [...(positions.get(name) ?? []), at]);

  const isUsed = mentioned.some((name) => positions.has(name));
  const data = isUsed ? undefined : columns.find(({ at }) => looksLikeData(header[at], rows[0]?.cells[at]));
  if (data) {
    const cell = `the header's cell ${data.at + 1}, ${quote(header[data.at] ?? "")}`;
    const advice = "a table starts with a header, and a plain list goes in a .txt file";
    refuse(`${cell}, cannot name a variable, as it looks like the value below it: ${advice}`);
  }

  const unnamed = columns.find(({ at }) => at > 0 && header[at] === "");
  if (unnamed) {
    const fault = `column ${unnamed.at + 1} has no name`;
    const advice = "if the header takes two rows, delete the upper one";
    const below = rows[0]?.cells.map(variableFor).find((name) => mentioned.includes(name));
    if (below && !isUsed) refuse(`${fault}, and the job's $${below} is named in the row below: ${advice}`);
    else warn(`${fault}, so it is $${unnamed.name}: ${advice}`);
  }

  const variables = [...positions].flatMap(([name, [at = 0, ...others]]): ColumnVariable[] => {
    const title = quote(header[at] ?? "");
    const fault = variableFault(name);
    const clash = others.find((other) => rows.some(({ cells }) => cells[other] !== cells[at]));
    if (fault) refuse(`the header's cell ${at + 1}, ${title}, cannot name a variable: ${fault}`);
    else if (clash !== undefined) {
      const both = `columns ${at + 1} and ${clash + 1}, ${title} and ${quote(header[clash] ?? "")}`;
      if (mentioned.includes(name)) refuse(`$${name} could mean either of ${both}: rename one of them`);
      else warn(`${both}, would both be $${name}, so it is not set`);
    } else if (SHELL_OWNED.test(name) && !(name === "PATH" && holdsSearchPaths(table, at))) {
      const reason = `the column ${title} would replace the shell's own $${name}`;
      if (mentioned.includes(name)) refuse(`${reason}, which the job uses: rename the column`);
      else warn(`${reason}, so it is $COLUMN_${name} instead`);
      return [{ name: `COLUMN_${name}`, at }];
    } else {
      if (READ_BY_PROGRAMS.test(name) || name === "PATH")
        warn(`the column ${title} replaces $${name}, which programs rely on: rename it if that is not meant`);
      return [{ name, at }];
    }
    return [];
  });
  return { variables, warnings };
}

/** Without this check, a table that has no header would silently lose its first row. */
function looksLikeData(title = "", below = ""): boolean {
  if (VARIABLE_NAME.test(title.replace(/[ -]+/g, "_"))) return false;
  const kindOf = (cell: string): string | undefined =>
    parseNumber(cell, ".") !== undefined || /^\d+([-/.:]\d+){2}\b/.test(cell)
      ? "a number or a date"
      : /\.[a-z]\w*$|^[^/]*\//i.exec(cell)?.[0];
  return kindOf(title) !== undefined && kindOf(title) === kindOf(below);
}

/** A `PATH` column is meant as the search path if every row keeps a system folder of programs in it. */
function holdsSearchPaths({ rows }: Table, at: number): boolean {
  return rows.every(({ cells }) => /(^|:)(\/usr)?\/bin\/?(:|$)/.test(cells[at] ?? ""));
}
