// If the work for a dependency is repeated for every group that has it, each of these tests takes minutes.
import { expect, it } from "vitest";
import { countTasks, initialProgress } from "../../../lib/policy/progress/progress.js";
import { aGroup, aJob } from "../../support/builders.js";
import { finish, on } from "./support.js";

const KEYS = ["A", "B", "C", "D"];
const TASKS = 17 ** KEYS.length;
const matrix = KEYS.map((key) => [key, Array.from({ length: 17 }, (_, at) => `${at}`)]);
const grid = (more = {}) => aGroup({ matrix, tasks: TASKS, itemCount: TASKS, ...more });
const children = (parent: number, keysOf: (at: number) => string[]) =>
  Array.from({ length: 4500 }, (_, at) =>
    aGroup({
      env: { A: "0", B: "0", C: "0", D: "0" },
      dependsOn: [on(parent, { mode: "match", keys: keysOf(at) })],
    }),
  );

it("follows thousands of groups that match a matrix on every set of its keys", () => {
  const keysOf = (at: number) => KEYS.filter((_, bit) => (((at % 15) + 1) >> bit) & 1);
  const spec = aJob({ groups: [grid(), ...children(0, keysOf)] });

  // Only the groups that match on all four keys wait for that one task alone.
  expect(countTasks(finish(spec, initialProgress(spec), 0, "succeeded"), "blocked")).toBe(4500 - 4500 / 15);
});

it("passes a failure through a whole matrix to thousands of groups that match it", () => {
  const spec = aJob({ groups: [aGroup(), grid({ dependsOn: [on(0)] }), ...children(1, () => KEYS)] });

  expect(countTasks(finish(spec, initialProgress(spec), 0, "failed"), "upstream-failed")).toBe(TASKS + 4500);
});
