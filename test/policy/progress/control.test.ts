import { describe, expect, it } from "vitest";
import { cancel, retry, skip } from "../../../lib/policy/progress/control.js";
import { applyOutcomes } from "../../../lib/policy/progress/outcomes.js";
import {
  completionOf,
  groupInRound,
  initialProgress,
  roundOf,
} from "../../../lib/policy/progress/progress.js";
import { stagesOf } from "../../faults/invariants/parents.js";
import { aGroup, aJob, aSize } from "../../support/builders.js";
import { anOutcome, finish, on, open } from "./support.js";

const spec = aJob({
  groups: [
    aGroup({ tasks: 4, sizing: "learned" }),
    aGroup({ tasks: 4, dependsOn: [on(0, { mode: "each" })] }),
  ],
});
/** The first group's tasks have succeeded, have failed, are open and are ready. */
const underWay = open(finish(spec, initialProgress(spec), 0, "succeeded", "failed"), 0, 1);
const task = (index: number) => ({ group: 0, index, indexes: new Set([index]) });

describe("cancel", () => {
  it("ends what has not opened, and waits for what has", () => {
    const { progress, tasks } = cancel(spec, underWay, {});
    expect(tasks).toBe(5);
    expect(stagesOf(progress)[0]).toEqual(["succeeded", "failed", "cancelling", "cancelled"]);
    expect(completionOf(progress)).toBeUndefined();
    const ended = applyOutcomes(spec, progress, [anOutcome({ index: 2, state: "cancelled" })]);
    expect(completionOf(ended)).toEqual({ state: "cancelled", reason: "5 tasks cancelled" });
  });

  it("of one task fails only its own dependents", () => {
    const { progress } = cancel(spec, underWay, task(3));
    expect(stagesOf(progress)[1]).toEqual(["ready", "upstream-failed", "blocked", "upstream-failed"]);
    expect(progress.stoppedBy).toBeUndefined();
  });
});

describe("skip", () => {
  it("of a job that was stopped leaves the tasks that never ran for a retry", () => {
    const stopped = cancel(spec, underWay, {}).progress;
    expect(stagesOf(skip(spec, stopped, {}).progress)).toEqual([
      ["succeeded", "skipped", "cancelling", "cancelled"],
      stagesOf(stopped)[1]!.with(1, "ready"),
    ]);
  });

  it("of a group skips only what went wrong, and releases its dependents", () => {
    expect(stagesOf(skip(spec, underWay, { group: 0 }).progress)).toEqual([
      ["succeeded", "skipped", "open", "ready"],
      ["ready", "ready", "blocked", "blocked"],
    ]);
  });

  it.each([
    ["cancelled", "skipped"],
    ["failed", "skipped"],
    ["succeeded", "succeeded"],
  ] as const)("of an open task waits for it: one that has then %s is %s", (state, stage) => {
    const { progress } = skip(spec, underWay, task(2));
    const third = (stages: string[][]) => stages.map((own) => own[2]);
    expect(third(stagesOf(progress))).toEqual(["skipping", "blocked"]);
    expect(third(stagesOf(applyOutcomes(spec, progress, [anOutcome({ index: 2, state })])))).toEqual([
      stage,
      "ready",
    ]);
  });
});

describe("retry", () => {
  it("gives a new round to what failed, blocks its dependents again, and keeps what succeeded", () => {
    const { progress, tasks } = retry(spec, underWay, {}, {});
    expect(tasks).toBe(1);
    expect(stagesOf(progress)).toEqual([
      ["succeeded", "ready", "open", "ready"],
      ["ready", "blocked", "blocked", "blocked"],
    ]);
    expect([0, 1, 2].map((index) => roundOf(progress, task(index)))).toEqual([0, 1, 0]);
  });

  it("keeps the resources of an earlier retry, and does not learn a memory that was given", () => {
    const failedAgain = finish(spec, retry(spec, underWay, {}, { memoryMiB: 4096 }).progress, 0, "failed");
    const { progress } = retry(spec, failedAgain, {}, { cpus: 3 });
    expect(groupInRound(spec, progress, 0, roundOf(progress, task(1)))).toMatchObject({
      sizing: "requested",
      resources: { cpus: 3, memoryMiB: 4096 },
    });
    expect(groupInRound(spec, progress, 0, 0)).toBe(spec.groups[0]);
  });
});

it.each([cancel, skip, retry])("leaves a task that has succeeded as it is: %o", (control) => {
  const { progress, tasks } = control(spec, underWay, task(0), {});
  expect(tasks).toBe(0);
  expect(progress).toBe(underWay);
});

describe("a retry's resources", () => {
  const mixed = aJob({ groups: [128, 1024].map((memoryMiB) => aGroup({ resources: aSize({ memoryMiB }) })) });
  const failed = [0, 1].reduce((all, group) => finish(mixed, all, group, "failed"), initialProgress(mixed));

  it.each([
    ["raise the small group of a job, and leave the large one", {}, 256, [256, 1024]],
    ["lower no group while one has just that much", {}, 128, [128, 1024]],
    ["lower every group if they are below all", {}, 64, [64, 64]],
    ["lower a group that is named", { group: 1 }, 256, [128, 256]],
  ])("%s", (_, scope, memoryMiB, expected) => {
    const { progress } = retry(mixed, failed, scope, { memoryMiB });
    const memoryOf = (group: number) =>
      groupInRound(mixed, progress, group, roundOf(progress, { group, index: 0 })).resources.memoryMiB;
    expect([0, 1].map(memoryOf)).toEqual(expected);
  });
});
