import { InputError, quote } from "../../model/errors.js";
import { MIB, parseBytes, parseSeconds } from "../../model/units.js";
import type { Machine, Place, ProcessBlock } from "./directives.js";
import { elements, type Token, tokenize } from "./tokens.js";

interface Literal {
  place: Place;
  literal: string;
}

interface Entry {
  key: string;
  line: number;
  value: Token[];
}

/** This says how each resource is parsed and written, and what range the pipelines allow it on a machine. */
const RESOURCES = {
  cpus: { parse: Number, unit: "", range: ({ cpus }: Machine) => [1, cpus] as const },
  memory: {
    parse: parseBytes,
    unit: "B",
    range: ({ memoryMiB }: Machine) => [MIB, memoryMiB * MIB] as const,
  },
  time: { parse: parseSeconds, unit: "s", range: () => [1, 1000 * 86_400] as const },
};

/** Returns the blocks of one profile of a `resources.json`, with each fraction of the machine turned into an amount. */
export function readResourcesFile(
  text: string,
  file: string,
  machine: Machine,
  profile: string | undefined,
): ProcessBlock[] {
  const fail = (line: number | undefined, message: string): never => {
    throw new InputError([{ file, line, message }]);
  };

  function entriesOf({ key, line, value: [object, extra] }: Entry): Entry[] {
    if (object?.kind !== "{") return fail(line, `${key} must be an object`);
    if (extra) fail(extra.line, `unexpected ${quote(extra.text)} after ${key}`);
    return elements(object).map(([name, colon, ...value]) => {
      if (name?.kind !== "string" || colon?.text !== ":" || !value[0])
        return fail(name?.line, 'expected "name": value');
      const next = value.slice(1).find(({ kind }) => kind === "string");
      if (next) fail(next.line, `a comma is missing before ${quote(next.text)}`);
      return { key: name.text, line: name.line, value };
    });
  }

  function flatten(entry: Entry, prefix = ""): [string, Literal][] {
    const { key, line, value } = entry;
    if (value[0]?.kind === "{")
      return entriesOf(entry).flatMap((inner) => flatten(inner, `${prefix}${key}.`));
    return [[prefix + key, { place: { file, line }, literal: value.map(({ text }) => text).join("") }]];
  }

  function resolveShare(
    directives: Map<string, Literal>,
    name: string,
    resource: (typeof RESOURCES)["memory"],
  ): void {
    const [first] = [...directives].filter(([key]) => key.startsWith(`${name}.`));
    if (!first) return;
    const take = (part: string, parse = resource.parse): number => {
      const { literal, place } =
        directives.get(`${name}.${part}`) ?? fail(first[1].place.line, `${name} has no ${part}`);
      directives.delete(`${name}.${part}`);
      const amount = parse(literal) ?? Number.NaN;
      return amount >= 0 ? amount : fail(place.line, `${name}.${part} cannot be ${quote(literal)}`);
    };
    const [least, most] = resource.range(machine);
    const share = clamp(Math.floor(take("fraction", Number) * most + 1e-9), take("min"), take("max"));
    directives.set(name, { place: first[1].place, literal: clamp(share, least, most) + resource.unit });
  }

  // JSON is also valid Groovy, and the Groovy tokenizer keeps the line numbers that `JSON.parse` would lose.
  const tokens = tokenize(text, file).filter(({ kind }) => kind !== "break");
  const profiles = entriesOf({ key: "the document", line: 1, value: tokens });
  const names = profiles.map(({ key }) => key);
  const name = profile ?? profileFor(machine, names);
  const chosen =
    profiles.find(({ key }) => key === name) ??
    fail(undefined, `there is no profile ${quote(name)}; give --profile with one of: ${names.join(", ")}`);

  return entriesOf(chosen).map((process) => {
    const directives = new Map(entriesOf(process).flatMap((entry) => flatten(entry)));
    for (const [key, resource] of Object.entries(RESOURCES)) resolveShare(directives, key, resource);
    return {
      selector: { kind: "withName", pattern: process.key, place: { file, line: process.line } },
      directives,
    };
  });
}

function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}

/**
 * Returns the profile for a machine. These pipelines name their profiles after Azure's F and M series, which have a
 * little under 2 GB and 16 GB for each cpu.
 */
function profileFor({ cpus, memoryMiB }: Machine, names: string[]): string {
  const gigabytes = Math.floor(memoryMiB / 1024);
  const has = (perCpu: number): boolean => gigabytes >= cpus * perCpu * 0.9 - 1 && gigabytes <= cpus * perCpu;
  const series = has(16) ? "m" : has(2) ? "f" : undefined;
  return series && names.includes(series + cpus) ? series + cpus : "default";
}
