import { expect, it } from "vitest";
import { fairShares } from "../../../lib/policy/dispatch/fair-shares.js";
import { node, World } from "./world.js";

const one = { licenses: { matlab: 1 } };
const lab = (total = 2) =>
  new World([node("n1", 8), node("n2", 8)], { licenses: new Map([["matlab", total]]) });

it("shares the licences between users, and gives the other slots to tasks that need none", () => {
  const world = lab();
  world.submit("ada", 50, one);
  world.submit("bob", 50, one);
  world.submit("eve", 50);
  world.settle();
  expect(world.split()).toEqual([1, 1, 14]);
  expect(fairShares(world)[0].users.map(({ due }) => due * 16)).toEqual([1, 1, 14]);
  expect(world.why(world.waiting.find(({ job }) => job === "ada")!)).toMatchObject({
    code: "license",
    numbers: { total: 2, held: 2, requested: 1 },
  });
});

it("counts a speculative copy, and an attempt that is being stopped", () => {
  const world = lab();
  world.occupy("n1", "ada", [60], one, { speculative: true });
  world.occupy("n2", "bob", [60], one)[0].stopping = true;
  world.queue("eve", 1, one);
  world.queue("ada", 1, one, { speculative: true });
  expect(world.booked()).toEqual([]);
});

it("does not let a stream of tasks that need one licence starve a task that needs both", () => {
  const world = lab();
  world.occupy("n1", "small", [1, 2], { ...one, seconds: 3 });
  world.submit("small", 1000, { ...one, seconds: 3 });
  const big = world.submit("big", 1, { licenses: { matlab: 2 }, seconds: 1 });
  world.run(20);
  expect(big.succeeded).toBe(1);
});

it("says so when the total has been lowered below what a task needs", () => {
  const world = lab(0);
  expect(world.why(world.queue("ada", 1, one)[0])?.remedy).toContain("only if an admin raises");
});
