import { type InputError, quote } from "./errors.js";
import { isMapping } from "./parse.js";

/** Adds the group's name to each problem, because a path gives only its position, and people know it by its name. */
export function nameGroups(error: InputError, document: unknown): InputError {
  return error.withProblems(
    error.problems.map((problem) => {
      const [section, at] = problem.path ?? [];
      const group = section === "groups" && typeof at === "number" && givenGroups(document)[at];
      const name =
        isMapping(group) && ["string", "number"].includes(typeof group.name) && quote(String(group.name));
      const unnamed = name && problem.path?.[2] !== "name";
      return unnamed ? { ...problem, message: `${problem.message} (in group ${name})` } : problem;
    }),
  );
}

function givenGroups(document: unknown): unknown[] {
  const groups = isMapping(document) && document.groups;
  return Array.isArray(groups) ? groups : [];
}
