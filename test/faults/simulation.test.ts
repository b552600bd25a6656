import { describe, expect, it } from "vitest";
import { OPERATOR_FAULTS } from "./operator-faults.js";
import { simulate } from "./simulation.js";
import { CALL_FAULTS, INVOCATION_FAULTS, VIEW_FAULTS } from "./world/fault-injector.js";

const FAULTS = [...CALL_FAULTS, ...INVOCATION_FAULTS, ...VIEW_FAULTS, ...Object.keys(OPERATOR_FAULTS)];
const CONSEQUENCES = ["function timeout", "node down", "replaced execution", "cause node-lost"];
const FEATURES = [
  ...["all", "each", "match"].map((mode) => `${mode} succeeded dependency`),
  "all ended dependency",
  ...["success", "exit", "out-of-memory", "timeout", "launch-failed"].map((cause) => `cause ${cause}`),
  ...["straggler", "superseded", "preempted", "cancelled"].map((cause) => `cause ${cause}`),
  ...["cancelled", "skipped", "retried", "upstream-failed"].map((stage) => `${stage} task`),
  "learned size",
  "winning copy",
  "reason quota",
  "maxFailures",
  "reopened job",
  "direct start",
];

/** All that the seeds met. */
async function runSeeds(count: number, calm = false): Promise<string[]> {
  const met = new Set<string>();
  for (let seed = 1; seed <= count; seed++) {
    const tally = await simulate(seed, { calm }).catch((cause) => {
      throw new Error(`Replay it with: npm run faults -- --seed ${seed}${calm ? " --calm" : ""}`, { cause });
    });
    for (const what of tally.keys()) met.add(what);
  }
  return [...met];
}

describe("the scheduler", () => {
  it("keeps its invariants through every kind of fault, and ends everything once they stop", async () => {
    const met = await runSeeds(50);
    expect([...FAULTS, ...CONSEQUENCES, ...FEATURES].filter((what) => !met.includes(what))).toEqual([]);
  }, 600_000);

  it("ends every job without the sweeper when nothing goes wrong", async () => {
    const met = await runSeeds(15, true);
    expect(met).toEqual(expect.arrayContaining(["cause success", "cause out-of-memory", "retried task"]));
    expect(met.filter((what) => FAULTS.includes(what))).toEqual([]);
  });
});

describe("a seed", () => {
  const traceOf = async (seed: number) => {
    const lines: string[] = [];
    await simulate(seed, { trace: (line) => lines.push(line) });
    return lines;
  };

  it("replays exactly, whatever ran before it", async () => {
    const [first, other, again] = [await traceOf(3), await traceOf(4), await traceOf(3)];
    expect(again).toEqual(first);
    expect(other).not.toEqual(first);
  });
});
