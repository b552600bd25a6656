// Says what must be the same for a task to be reused. The job, the resources and the attempt are no part of that.

import { getOrInsert } from "../../model/collections.js";
import type { FileEntry, Manifest, Output } from "../../model/files.js";
import type { GroupSpec, Item } from "../../model/job.js";
import { comparePaths } from "../../model/paths.js";
import { shorten } from "../../model/payload-limits.js";
import type { Change } from "../../model/reuse.js";
import { plural } from "../../model/units.js";

/** Raise this when the meaning of a key changes, so that no earlier entry is found. */
const KEY_VERSION = 1;

const sortedEntries = (variables: Record<string, string> = {}): [string, string][] =>
  Object.entries(variables).sort(([a], [b]) => comparePaths(a, b));

const usingIndex = new WeakMap<GroupSpec, boolean>();

/** An index counts only where it has to, so that a new row in a sample sheet disturbs no other. */
export function usesIndex(group: GroupSpec): boolean {
  return getOrInsert(usingIndex, group, () => {
    const { command, shell, env, files, items, paged, matrix, lists } = group;
    const hasItems = [items, paged, matrix, lists].some(Boolean);
    return !hasItems || JSON.stringify([command, shell, env, files]).includes("DROVER_INDEX");
  });
}

/** Returns the text by which a task is recognised in another job. */
export function taskIdentity(group: GroupSpec, items: Item[], index: number): string {
  const values = items.map(({ value, env }) => [value, sortedEntries(env)]);
  return JSON.stringify([group.name, values, usesIndex(group) && index * group.chunk]);
}

/** Maps the words for each part of a group's definition to its text. */
export function definitionOf({
  command,
  shell,
  image,
  workdir,
  secrets,
  env,
}: GroupSpec): Record<string, string> {
  const parts = {
    "the command": command,
    "the shell": shell,
    "the image": image,
    "the workdir": workdir,
    "the list of secrets": sortedEntries(secrets),
    ...Object.fromEntries(sortedEntries(env).map(([name, value]) => [`the variable ${name}`, value])),
  };
  return Object.fromEntries(
    Object.entries(parts).map(([words, value]) => [words, JSON.stringify(value ?? null)]),
  );
}

/** Adds a task's own outputs to its group's definition. */
export function partsOf(definition: Record<string, string>, outputs: Output[]): Record<string, string> {
  return { ...definition, "the list of outputs": JSON.stringify(outputs) };
}

/** An input counts by its content and its staged name, and not by where it came from. */
function contentOf({ path, type, sha256, executable = false, target }: FileEntry): string {
  return JSON.stringify([path, type, sha256, executable, target]);
}

/** Returns the text whose digest is a task's key. */
export function keyText(
  user: string,
  identity: string,
  parts: Record<string, string>,
  inputs: Manifest,
): string {
  return [JSON.stringify([KEY_VERSION, user, identity, parts]), ...inputs.map(contentOf)].join("\n");
}

/** A change has to fit in a line of a report. */
const MAX_CHANGE_LENGTH = 200;

/** Says what has changed since a task last ran. Its earlier `inputs` are absent if their manifest has been freed. */
export function describeChanges(
  before: { parts: Record<string, string>; inputs: Manifest | undefined },
  now: { parts: Record<string, string>; inputs: Manifest },
): string | undefined {
  const byPath = (manifest: Manifest): Map<string, string> =>
    new Map(manifest.map((entry) => [entry.path, contentOf(entry)]));
  // A changed source is named as the user knows it, and not by the name under which it is staged.
  const staged = new Set(before.inputs?.map(({ path }) => path));
  const sourceOf = new Map(
    now.inputs.map(({ path, source = path }) => [path, staged.has(path) ? source : path]),
  );
  const [first, ...others] = [
    ...differing(new Map(Object.entries(before.parts)), new Map(Object.entries(now.parts)), (words) => words),
    ...differing(
      byPath(before.inputs ?? now.inputs),
      byPath(now.inputs),
      (path) => `the input ${sourceOf.get(path) ?? path}`,
    ),
  ];
  if (first === undefined) return undefined;
  const more =
    others.length > 1
      ? `, with ${plural(others.length, "other change")}`
      : others.map((one) => `, and ${one}`);
  return shorten(first + more, MAX_CHANGE_LENGTH);
}

function differing(
  before: Map<string, string>,
  now: Map<string, string>,
  name: (key: string) => string,
): string[] {
  return [...new Set([...now.keys(), ...before.keys()])].flatMap((key) => {
    if (before.get(key) === now.get(key)) return [];
    return `${name(key)} ${before.has(key) ? (now.has(key) ? "changed" : "was removed") : "was added"}`;
  });
}

/** A group keeps this many different changes, and counts the rest together. */
const CHANGES_NAMED = 3;
const OTHER_CHANGES = "something else changed";

/** Adds up the tasks that share a change. */
export function tallyChanges(changes: Change[]): Change[] {
  const tally = new Map<string, number>();
  for (const { change, tasks } of changes) {
    const named = tally.has(change) || tally.size < CHANGES_NAMED ? change : OTHER_CHANGES;
    tally.set(named, (tally.get(named) ?? 0) + tasks);
  }
  return [...tally].map(([change, tasks]) => ({ change, tasks }));
}
