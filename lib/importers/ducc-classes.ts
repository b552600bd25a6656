import { DEFAULT_TIERS } from "../config/classes.js";
import type { SchedulingClass } from "../model/config.js";
import type { ClassEntry } from "../model/config-file.js";
import { quote } from "../model/errors.js";
import { mustBe, suggest } from "../model/parse.js";
import { clusterName, poolAndDescendants } from "./ducc-pools.js";
import { type Diagnostics, type DuccBlock, type Pair, withAncestors } from "./ducc-syntax.js";

type Policy = SchedulingClass["policy"];

const COMMON_KEYS = [
  "policy",
  "nodepool",
  "priority",
  "abstract",
  "default",
  "parent",
  "children",
  "users",
  "cap",
];
const KEYS: Record<Policy, string[]> = {
  FAIR_SHARE: [
    ...COMMON_KEYS,
    "weight",
    "debug",
    "initialization-cap",
    "expand-by-doubling",
    "use-prediction",
    "prediction-fudge",
    "max-processes",
  ],
  FIXED_SHARE: [...COMMON_KEYS, "max-processes"],
  RESERVE: [...COMMON_KEYS, "enforce", "max-machines"],
};
const POLICIES = Object.keys(KEYS) as Policy[];
const NOT_INHERITED = ["abstract", "default", "children", "parent"];

const OBSOLETE = "it is obsolete, and has no effect in DUCC either";
const NO_PREDICTION = "Drover does not predict when a job will end";
const DROPPED_KEYS = new Map([
  ["cap", OBSOLETE],
  ["max-processes", OBSOLETE],
  ["max-machines", OBSOLETE],
  ["children", "it follows from each class's parent"],
  ["use-prediction", NO_PREDICTION],
  ["prediction-fudge", NO_PREDICTION],
  ["enforce", "a reservation is always of a whole node"],
]);

/** This is a class whose policy and pool are known, whether it states them or inherits them. */
interface DuccClass extends DuccBlock {
  policy: Policy;
  pool: DuccBlock;
  /** These are its own pairs together with those that it inherits. */
  effective: Map<string, Pair>;
}

/** Converts DUCC's classes to Drover's, in the same order and with the same parents. */
export function convertClasses(
  blocks: Map<string, DuccBlock>,
  pools: Map<string, DuccBlock>,
  diagnostics: Diagnostics,
): ClassEntry[] {
  const classes = [...blocks.values()].flatMap(
    (block) => resolveClass(block, blocks, pools, diagnostics) ?? [],
  );
  for (const one of classes) checkKeys(one, diagnostics);
  checkPolicies(
    classes.filter(({ pairs }) => !pairs.has("abstract")),
    diagnostics,
  );

  const clustersOf = ({ policy, pool }: DuccClass): string[] =>
    (policy === "FAIR_SHARE" ? poolAndDescendants(pool, pools) : [pool]).map(({ name }) => clusterName(name));
  return classes.map((one) => {
    const parent = classes.find(({ name }) => name === one.pairs.get("parent")?.value);
    const inheritsClusters = parent?.pool === one.pool && parent.policy === one.policy;
    return { ...entryOf(one, diagnostics), clusters: inheritsClusters ? undefined : clustersOf(one) };
  });
}

function resolveClass(
  block: DuccBlock,
  blocks: Map<string, DuccBlock>,
  pools: Map<string, DuccBlock>,
  diagnostics: Diagnostics,
): DuccClass | undefined {
  const inherited = withAncestors(block, blocks)
    .toReversed()
    .flatMap(({ pairs }) => [...pairs].filter(([key]) => !NOT_INHERITED.includes(key)));
  const effective = new Map([...inherited, ...block.pairs]);
  const required = <Name extends string>(key: string, known: Name[]): Name | undefined => {
    const pair = effective.get(key);
    const found = known.find((name) => name === pair?.value);
    if (!pair) diagnostics.refuse(block.line, `class ${quote(block.name)} has no ${key}`);
    else if (!found)
      diagnostics.refuse(pair.line, `there is no ${key} ${quote(pair.value)}; ${suggest(pair.value, known)}`);
    return found;
  };
  const policy = required("policy", POLICIES);
  const pool = pools.get(required("nodepool", [...pools.keys()]) ?? "");
  return policy && pool && { ...block, policy, pool, effective };
}

function checkKeys({ policy, effective }: DuccClass, diagnostics: Diagnostics): void {
  for (const [key, { value, line }] of effective) {
    if (!KEYS[policy].includes(key)) {
      const elsewhere = POLICIES.filter((other) => KEYS[other].includes(key));
      const advice =
        elsewhere.length > 0 ? `it is for ${elsewhere.join(" and ")}` : suggest(key, KEYS[policy]);
      diagnostics.refuse(line, `a ${policy} class has no key ${quote(key)}; ${advice}`);
    } else if (DROPPED_KEYS.has(key)) {
      diagnostics.warn(line, `${key} is left out: ${DROPPED_KEYS.get(key)}`);
    } else if (key === "abstract" || key === "default") {
      if (/^(true)?$/i.test(value)) continue;
      if (/\s/.test(value)) diagnostics.refuse(line, `${key} ${mustBe("true", value)}`);
      else
        diagnostics.warn(
          line,
          `${key} = ${value} is imported as true: DUCC looks only at whether the key is there`,
        );
    }
  }
}

/** Makes two checks that DUCC makes and Drover does not, because a file that fails them cannot have been in use. */
function checkPolicies(classes: DuccClass[], diagnostics: Diagnostics): void {
  for (const policy of POLICIES) {
    const [first] = classes.filter((one) => one.policy === policy);
    if (first && !classes.some((one) => one.policy === policy && one.pairs.has("default"))) {
      diagnostics.refuse(first.line, `no ${policy} class is the default: give one of them default = true`);
    }
  }
  const firstAt = new Map<number, DuccClass>();
  for (const one of classes) {
    const priority = Number(one.effective.get("priority")?.value ?? DEFAULT_TIERS[one.policy]);
    const first = firstAt.get(priority) ?? one;
    firstAt.set(priority, first);
    if (first.policy === one.policy || Number.isNaN(priority)) continue;
    const both = [first, one].map(({ name, policy }) => `${quote(name)} (${policy})`).join(" and ");
    diagnostics.refuse(one.line, `${both} share priority ${priority}, but a priority has only one policy`);
  }
}

/** Reads the value of a block's key. A value that does not match is refused, and read as absent. */
export function valueIn(
  { pairs }: DuccBlock,
  key: string,
  kind: "number" | "flag",
  diagnostics: Diagnostics,
): string | undefined {
  const pair = pairs.get(key);
  const [form, accepted] =
    kind === "number" ? [/^\d+$/, "a whole number"] : [/^(true|false)$/i, "true or false"];
  if (!pair || form.test(pair.value)) return pair?.value.toLowerCase();
  diagnostics.refuse(pair.line, `${key} ${mustBe(accepted, pair.value)}`);
  return undefined;
}

function entryOf(one: DuccClass, diagnostics: Diagnostics): ClassEntry {
  const { name, policy, pairs } = one;
  const number = (key: string): number | undefined => {
    const digits = valueIn(one, key, "number", diagnostics);
    return digits === undefined ? undefined : Number(digits);
  };
  const doubling = valueIn(one, "expand-by-doubling", "flag", diagnostics);
  return {
    name,
    parent: pairs.get("parent")?.value,
    abstract: pairs.has("abstract") || undefined,
    policy: pairs.has("policy") ? policy : undefined,
    tier: number("priority"),
    weight: number("weight"),
    default: pairs.has("default") || undefined,
    debug: pairs.get("debug")?.value,
    users: pairs.get("users")?.value.split(" "),
    initializationCap: number("initialization-cap"),
    expandByDoubling: doubling === undefined ? undefined : doubling === "true",
  };
}
