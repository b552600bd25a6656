import type { SchedulingClass } from "../model/config.js";
import { mergeQuotas } from "../model/config.js";
import type { ClassEntry } from "../model/config-file.js";
import type { Problem } from "../model/errors.js";
import { InputError, quote } from "../model/errors.js";
import { unknownName } from "../model/parse.js";

type Policy = SchedulingClass["policy"];

/** These are the same as DUCC's default tiers. */
export const DEFAULT_TIERS: Record<Policy, number> = { FAIR_SHARE: 10, FIXED_SHARE: 5, RESERVE: 1 };

const DEFAULT_WEIGHT = 100;

const DEFAULT_CLASSES: ClassEntry[] = [
  { name: "normal", policy: "FAIR_SHARE" },
  { name: "fixed", policy: "FIXED_SHARE" },
  { name: "reserve", policy: "RESERVE" },
];

/** Returns the classes that jobs can run under, with inheritance and defaults applied. */
export function resolveClasses(entries: ClassEntry[] | undefined, clusterNames: string[]): SchedulingClass[] {
  const all = entries ?? DEFAULT_CLASSES;
  const classes = all.filter((entry) => !entry.abstract).map((entry) => inherit(entry, all));

  const problems = all.flatMap((entry, at) =>
    problemsOf(entry, all, clusterNames).map(({ path = [], message }) => ({
      path: ["classes", at, ...path],
      message,
    })),
  );
  if (classes.length === 0) {
    problems.push({ path: ["classes"], message: "there must be at least one class that is not abstract" });
  }
  if (problems.length > 0) throw new InputError(problems);

  return classes.map((one) => {
    const peers = classes.filter(({ policy }) => policy === one.policy);
    return { ...one, default: one === (peers.find((peer) => peer.default) ?? peers[0]) };
  });
}

/** Returns the entry and its ancestors. It stops at a parent that is absent, unknown or already listed. */
function lineageOf(entry: ClassEntry, all: ClassEntry[]): ClassEntry[] {
  const byName = new Map<string | undefined, ClassEntry>(all.map((one) => [one.name, one]));
  const lineage = new Set([entry]);
  for (const { parent } of lineage) {
    const next = byName.get(parent);
    if (next) lineage.add(next);
  }
  return [...lineage];
}

function inherit(entry: ClassEntry, all: ClassEntry[]): SchedulingClass {
  const lineage = lineageOf(entry, all);
  const nearest = <Key extends keyof ClassEntry>(key: Key): ClassEntry[Key] | undefined =>
    lineage.find((ancestor) => ancestor[key] !== undefined)?.[key];
  const policy = nearest("policy") ?? "FAIR_SHARE";
  return {
    name: entry.name,
    policy,
    tier: nearest("tier") ?? DEFAULT_TIERS[policy],
    weight: nearest("weight") ?? DEFAULT_WEIGHT,
    default: entry.default ?? false,
    debug: nearest("debug"),
    users: nearest("users"),
    clusters: nearest("clusters"),
    quota: mergeQuotas(lineage.map(({ quota }) => quota)),
    role: nearest("role"),
    initializationCap: nearest("initializationCap"),
    expandByDoubling: nearest("expandByDoubling") ?? false,
  };
}

function problemsOf(entry: ClassEntry, all: ClassEntry[], clusterNames: string[]): Problem[] {
  const { name, parent, debug, clusters = [] } = entry;
  const names = all.map((other) => other.name);
  const earlier = all.slice(0, all.indexOf(entry));
  const problems: Problem[] = [];
  const refuse = (message: string, ...path: (string | number)[]): unknown => problems.push({ path, message });

  if (earlier.some((other) => other.name === name))
    refuse(`there is already a class named ${quote(name)}`, "name");

  const lineage = lineageOf(entry, all);
  if (parent !== undefined && !names.includes(parent)) refuse(unknownName("class", parent, names), "parent");
  // A loop is reported once, at its first member.
  if (lineage.at(-1)?.parent === name && !lineage.some((member) => earlier.includes(member))) {
    const loop = [...lineage, entry].map((member) => member.name);
    refuse(`inheritance loops: ${loop.join(" -> ")}`, "parent");
  }

  if (debug !== undefined) {
    const target = all.find((other) => other.name === debug);
    if (!target) refuse(unknownName("class", debug, names), "debug");
    if (target?.abstract) refuse(`class ${quote(debug)} is abstract, so no job can run in it`, "debug");
  }

  if (entry.default && entry.abstract) refuse("an abstract class cannot be a default", "default");
  else if (entry.default) {
    const { policy } = inherit(entry, all);
    const rival = earlier.find((other) => other.default && inherit(other, all).policy === policy);
    if (rival) refuse(`${quote(rival.name)} is already the default ${policy} class`, "default");
  }

  for (const [at, cluster] of clusters.entries()) {
    if (!clusterNames.includes(cluster))
      refuse(unknownName("cluster", cluster, clusterNames), "clusters", at);
  }
  return problems;
}
