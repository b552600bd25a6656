import type { GroupSpec, Item } from "./job.js";

// How a task's text is encoded for the wrapper on Fargate and Batch. Admission measures it, and a launch sends it.

const ESCAPES: Record<string, string> = { "\\": "\\\\", "\n": "\\n", "\t": "\\t" };

/** As `printf %b` reads it, so that it holds neither separator. */
function escaped(text: string): string {
  return text.replace(/[\\\n\t]/g, (character) => ESCAPES[character] ?? character);
}

export function encodeVariables(variables: Record<string, string>): string[] {
  return Object.entries(variables).map(([name, value]) => `${name}=${escaped(value)}`);
}

/** A word starts with `=`, since a shell would drop an empty one. */
export function encodeCommand({ command, shell }: Pick<GroupSpec, "command" | "shell">): string {
  const isLine = typeof command === "string";
  const words = isLine ? [...(shell ?? []), command] : command;
  return [isLine && !shell ? "line" : "list", ...words.map((word) => `=${escaped(word)}`)].join("\t");
}

export function encodeItem({ value = "", env = {} }: Item): string {
  return [`=${escaped(value)}`, ...encodeVariables(env)].join("\t");
}
