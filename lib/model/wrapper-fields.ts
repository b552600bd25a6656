import type { GroupSpec, Item } from "./job.js";

// This file encodes a task's text for the wrapper on Fargate and Batch. Admission measures the result, and a launch
// sends it.

const ESCAPES: Record<string, string> = { "\\": "\\\\", "\n": "\\n", "\t": "\\t" };

/** Escapes text for `printf %b`, so that it holds no tab or newline. Those separate the fields and the items. */
function escaped(text: string): string {
  return text.replace(/[\\\n\t]/g, (character) => ESCAPES[character] ?? character);
}

export function encodeVariables(variables: Record<string, string>): string[] {
  return Object.entries(variables).map(([name, value]) => `${name}=${escaped(value)}`);
}

/** Each word gets a leading `=`, because a shell would drop an empty word. */
export function encodeCommand({ command, shell }: Pick<GroupSpec, "command" | "shell">): string {
  const isLine = typeof command === "string";
  const words = isLine ? [...(shell ?? []), command] : command;
  return [isLine && !shell ? "line" : "list", ...words.map((word) => `=${escaped(word)}`)].join("\t");
}

export function encodeItem({ value = "", env = {} }: Item): string {
  return [`=${escaped(value)}`, ...encodeVariables(env)].join("\t");
}
