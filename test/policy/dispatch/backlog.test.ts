import { describe, expect, it } from "vitest";
import { groupsInView, type JobInView, planBacklogs, shapeOf } from "../../../lib/policy/dispatch/backlog.js";
import { initialProgress } from "../../../lib/policy/progress/progress.js";
import { aGroup, aJob, aSize } from "../../support/builders.js";
import { open } from "../progress/support.js";

const jobs = (count: number, state: JobInView["state"], backlog = "a"): JobInView[] =>
  Array.from({ length: count }, (_, since) => ({ id: `${state}-${since}`, backlog, since, state }));
const summary = (...args: Parameters<typeof planBacklogs>) =>
  planBacklogs(...args).map(({ backlog, add, take }) => [backlog, add.map(({ since }) => since), take]);

describe("planBacklogs", () => {
  it("keeps the four oldest jobs of each kind in view", () => {
    expect(summary([...jobs(6, "idle").reverse(), ...jobs(4, "idle", "b")], [])).toEqual([["a", [4, 5], 0]]);
  });

  it("puts a newcomer behind the jobs that are in the backlog", () => {
    expect(summary([...jobs(1, "idle"), ...jobs(3, "waiting")], ["a"])).toEqual([["a", [0], 1]]);
  });

  it.each([
    [0, 4],
    [20, 20],
    [500, 64],
  ])("with %i jobs being served, takes %i out", (served, taken) => {
    expect(summary(jobs(served, "served"), ["a"])).toEqual([["a", [], taken]]);
  });

  it("changes nothing while enough jobs wait in view", () => {
    expect(summary(jobs(9, "waiting"), ["a"])).toEqual([]);
  });
});

describe("shapeOf", () => {
  const shape = (size: object, more: object = {}) => shapeOf(aGroup({ resources: aSize(size), ...more }));

  it("is the same for nearly the same size, whatever the command", () => {
    expect(shape({ memoryMiB: 1000 }, { command: "other" })).toBe(shape({ memoryMiB: 1024 }));
  });

  it("differs wherever one request could start and the other could not", () => {
    const shapes = [
      ...[{}, { cpus: 2 }, { memoryMiB: 700 }, { gpus: 1 }, { diskMiB: 9 }, { timeSeconds: 60 }].map((size) =>
        shape(size),
      ),
      shape({}, { image: "alpine" }),
      shape({}, { placement: { criteria: [], nodeTags: ["ssd"] } }),
      shape({}, { graceSeconds: 60 }),
    ];
    expect(new Set(shapes).size).toBe(shapes.length);
  });
});

describe("groupsInView", () => {
  const large = Array.from({ length: 100 }, () => aGroup({ resources: aSize({ cpus: 8 }) }));
  const spec = aJob({ groups: [...large, aGroup()] });
  const first = (count: number) => Array.from({ length: count }, (_, at) => at);

  it("shows a small group that stands behind many large ones", () => {
    expect(groupsInView(spec, initialProgress(spec))).toEqual([...first(16), 100]);
  });

  it("shows every group that has an open task", () => {
    expect(groupsInView(spec, open(initialProgress(spec), 70))).toEqual([...first(16), 70, 100]);
  });
});
