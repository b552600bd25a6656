import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { fits, type NOTHING, total } from "../../../lib/model/resources.js";
import { fairShares } from "../../../lib/policy/dispatch/fair-shares.js";
import { whyWaiting } from "../../../lib/policy/dispatch/reasons.js";
import { aClass, aNode } from "../../support/builders.js";
import { fixed, preempting, reserve, World } from "./world.js";

const RUNS = { seed: 7, numRuns: 100 };
const CLASSES = [
  aClass(),
  aClass({ name: "heavy", weight: 300 }),
  aClass({ name: "capped", weight: 50, quota: { cpus: 6 } }),
  aClass({ name: "late", tier: 20 }),
  fixed,
  reserve,
];
const users = [
  { name: "ada", quota: { cpus: 9, tasks: 5, gpus: 1 }, allotmentMiB: 16_384 },
  { name: "*", quota: {}, allotmentMiB: 16_384 },
];

const capacity = fc.record({
  cpus: fc.constantFrom(4, 8, 12),
  memoryMiB: fc.constantFrom(8192, 16_384),
  gpus: fc.constantFrom(0, 2),
  diskMiB: fc.constant(100),
});
const work = fc.record({
  tasks: fc.integer({ min: 1, max: 12 }),
  user: fc.constantFrom("ada", "bob", "cy"),
  class: fc.oneof(fc.constant(CLASSES[0]!), fc.constantFrom(...CLASSES)),
  priority: fc.constantFrom(50, 50, 90),
  cpus: fc.constantFrom(0.1, 1, 1, 2, 4),
  memoryMiB: fc.constantFrom(256, 1024, 4096),
  gpus: fc.constantFrom(0, 0, 0, 1),
  diskMiB: fc.constantFrom(0, 0, 30),
  timeSeconds: fc.constantFrom(undefined, 30),
  seconds: fc.constantFrom(0.1, 0.3),
});
const scenario = fc.tuple(
  fc.array(capacity, { minLength: 1, maxLength: 3 }),
  fc.array(work, { minLength: 2, maxLength: 7 }),
);

function worldOf(capacities: (typeof NOTHING)[]) {
  const nodes = capacities.map((capacity, at) => aNode({ name: `n${at}`, capacity }));
  return new World(nodes, { ...preempting(), users });
}

function broken(world: World) {
  const sizesOf = (test: (job: World["jobs"][number]) => boolean) =>
    world
      .running()
      .flatMap(({ job, size }) => (test(world.jobs.find(({ id }) => id === job)!) ? [size] : []));
  const ofAda = sizesOf(({ user }) => user === "ada");
  const held = (user: string) =>
    total(sizesOf((job) => job.user === user && job.class.policy !== "FAIR_SHARE"));
  return Object.entries({
    overbooked: world.nodes.some((node) => !fits(total(node.running.map(({ size }) => size)), node.capacity)),
    userQuota: ofAda.length > 5 || total(ofAda).cpus > 9 || total(ofAda).gpus > 1,
    classQuota: total(sizesOf((job) => job.class.name === "capped")).cpus > 6,
    allotment: ["ada", "bob", "cy"].some((user) => held(user).memoryMiB > 16_384),
  }).flatMap(([rule, isBroken]) => (isBroken ? [rule] : []));
}

describe("for any nodes and jobs", () => {
  it("nothing is overbooked, no quota is passed, and every waiting attempt has a reason", () => {
    fc.assert(
      fc.property(scenario, ([capacities, jobs]) => {
        const world = worldOf(capacities);
        for (const [at, { tasks, ...rest }] of jobs.entries()) {
          world.submit(`job${at}`, tasks, rest);
          world.run(0.2, () => expect(broken(world)).toEqual([]));
          const plan = world.plan();
          const waits = whyWaiting(world, plan);
          expect(plan.bookings.length + waits.size).toBe(world.waiting.length);
          expect(
            [...waits.values()].flatMap(({ numbers }) => Object.values(numbers)).every(Number.isFinite),
          ).toBe(true);
          world.now += (at % 2) * 11_000;
        }
      }),
      RUNS,
    );
  });

  it("with fixed demand, preemption stops", () => {
    fc.assert(
      fc.property(scenario, ([capacities, jobs]) => {
        const world = worldOf(capacities);
        for (const [at, { tasks, ...rest }] of jobs.entries()) {
          world.submit(`job${at}`, tasks, { ...rest, seconds: Infinity });
          expect(world.settle()).toBe(true);
        }
        const afterDays = (days: number) => {
          for (let day = 0; day < days; day++) {
            for (const wait of [40_000, 86_400_000]) {
              world.now += wait;
              expect(world.settle()).toBe(true);
            }
          }
          return world.preemptions;
        };
        expect(afterDays(3)).toBe(afterDays(2));
      }),
      RUNS,
    );
  });

  it("every task that could ever run finishes, and then nothing is held", () => {
    fc.assert(
      fc.property(scenario, ([capacities, jobs]) => {
        const world = worldOf([{ cpus: 4, memoryMiB: 8192, gpus: 2, diskMiB: 100 }, ...capacities]);
        const groups = jobs.map(({ tasks, ...rest }, at) => world.submit(`job${at}`, tasks, rest));
        for (world.settle(); world.running().length > 0; world.settle()) {
          world.now += 4000;
          world.succeed(world.running()[0]!.id);
        }
        expect(groups.map(({ succeeded }) => succeeded)).toEqual(jobs.map(({ tasks }) => tasks));
        expect(fairShares(world)).toEqual([]);
      }),
      RUNS,
    );
  });
});
