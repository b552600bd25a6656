import { describe, expect, it } from "vitest";
import { FEATURES, type Feature, NEED_SWEEPER } from "./features/features.js";
import { OPERATOR_FAULTS } from "./operator-faults.js";
import { simulate } from "./simulation.js";
import { CALL_FAULTS, INVOCATION_FAULTS, VIEW_FAULTS } from "./world/fault-injector.js";

const FAULTS = [...CALL_FAULTS, ...INVOCATION_FAULTS, ...VIEW_FAULTS, ...Object.keys(OPERATOR_FAULTS)];
const CONSEQUENCES = ["function timeout", "node down", "replaced execution", "cause node-lost"];
const EVENTS = [
  ...["all", "each", "match"].map((mode) => `${mode} succeeded dependency`),
  "all ended dependency",
  ...["success", "exit", "out-of-memory", "timeout", "launch-failed"].map((cause) => `cause ${cause}`),
  ...["straggler", "superseded", "preempted", "cancelled"].map((cause) => `cause ${cause}`),
  ...["cancelled", "skipped", "retried", "upstream-failed"].map((stage) => `${stage} task`),
  "learned size",
  "winning copy",
  ...["quota", "job-held", "after-job", "license"].map((code) => `reason ${code}`),
  "held waiter",
  "onEnd",
  "maxFailures",
  "reopened job",
  "direct start",
  "backlogged job",
  "fargate container",
  "batch container",
];

/** These take seconds each, so only the long tests have them. */
const HEAVY: Feature[] = ["wide-job", "many-jobs", "huge-job", "large-chunks"];
const light = FEATURES.filter((feature) => !HEAVY.includes(feature));

/** Runs seeds that have the features in turn, and returns all that they met. */
async function runSeeds(count: number, inTurn: (Feature | undefined)[], calm = false): Promise<string[]> {
  const met = new Set<string>();
  for (let seed = 1; seed <= count; seed++) {
    const feature = inTurn[seed % inTurn.length];
    const flags = `--seed ${seed} --with ${feature ?? "none"}${calm ? " --calm" : ""}`;
    const tally = await simulate(seed, { calm, features: feature ? [feature] : [] }).catch((cause) => {
      throw new Error(`Replay it with: npm run faults -- ${flags}`, { cause });
    });
    for (const what of tally.keys()) met.add(what);
  }
  return [...met];
}

describe("the scheduler", () => {
  it("keeps its invariants through every kind of fault, and ends everything once they stop", async () => {
    const met = await runSeeds(45, [...light, "platforms", undefined, undefined]);
    expect([...FAULTS, ...CONSEQUENCES, ...EVENTS].filter((what) => !met.includes(what))).toEqual([]);
  }, 600_000);

  it("ends every job without the sweeper when nothing goes wrong", async () => {
    const met = await runSeeds(
      12,
      [undefined, ...light.filter((feature) => !NEED_SWEEPER.includes(feature))],
      true,
    );
    expect(met).toEqual(expect.arrayContaining(["cause success", "cause out-of-memory", "retried task"]));
    expect(met.filter((what) => FAULTS.includes(what) && what !== "throttled call")).toEqual([]);
  });

  it("stages only winners' files, and reuses only what is unchanged and still stored", async () => {
    const met = await runSeeds(6, ["files"]);
    expect(met).toEqual(expect.arrayContaining(["reused task", "expanded group", "empty group"]));
  });

  it.each(HEAVY)("keeps its invariants with the feature %s", { tags: "long" }, async (feature) => {
    expect(await runSeeds(4, [feature])).toContain("succeeded task");
  });
});

describe("a seed", () => {
  const traceOf = async (seed: number) => {
    const lines: string[] = [];
    await simulate(seed, { features: ["platforms"], trace: (line) => lines.push(line) });
    return lines;
  };

  it("replays exactly, whatever ran before it", async () => {
    const [first, other, again] = [await traceOf(3), await traceOf(4), await traceOf(3)];
    expect(again).toEqual(first);
    expect(other).not.toEqual(first);
  });
});
