import { describe, expect, it } from "vitest";
import { retry } from "../../../lib/policy/progress/control.js";
import { applyOutcomes, openTasks } from "../../../lib/policy/progress/outcomes.js";
import { completionOf, initialProgress } from "../../../lib/policy/progress/progress.js";
import { stagesOf } from "../../faults/invariants/parents.js";
import { aGroup, aJob } from "../../support/builders.js";
import { anOutcome, finish, open } from "./support.js";

const spec = aJob({ groups: [aGroup({ tasks: 4 })] });
const fresh = initialProgress(spec);

describe("opening tasks", () => {
  it("takes the first that are ready, and no more than there are", () => {
    const { opened } = openTasks(open(fresh, 0, 2), [{ group: 0, count: 5 }]);
    expect(opened.map(({ index }) => index)).toEqual([2, 3]);
  });
});

describe("an outcome", () => {
  it("counts once, however often it comes", () => {
    const once = applyOutcomes(spec, open(fresh, 0), [anOutcome(), anOutcome()]);
    expect(once.groups[0]).toMatchObject({ causes: { success: 1 }, memory: [3, 2, 1] });
    expect(applyOutcomes(spec, once, [anOutcome({ state: "failed" })])).toBe(once);
  });

  it("is ignored for a task that is not open", () => {
    expect(applyOutcomes(spec, fresh, [anOutcome()])).toBe(fresh);
  });

  it("is ignored once its task has been retried", () => {
    const retried = open(retry(spec, finish(spec, fresh, 0, "failed"), {}, {}).progress, 0);
    expect(applyOutcomes(spec, retried, [anOutcome({ state: "failed" })])).toBe(retried);
  });
});

describe("maxFailures", () => {
  const strict = { ...spec, maxFailures: 2 };
  const oneFailed = finish(strict, fresh, 0, "failed");

  it("stops the job at that many failures, and not before", () => {
    expect(oneFailed.stoppedBy).toBeUndefined();
    const stopped = applyOutcomes(strict, open(oneFailed, 0, 2), [anOutcome({ index: 1, state: "failed" })]);
    expect(stagesOf(stopped)).toEqual([["failed", "failed", "cancelling", "cancelled"]]);
    expect(completionOf(stopped)).toBeUndefined();
    expect(
      completionOf(applyOutcomes(strict, stopped, [anOutcome({ index: 2, state: "cancelled" })])),
    ).toEqual({
      state: "failed",
      reason: "2 tasks failed, which reached maxFailures and stopped the job",
    });
  });

  it("lets a retry of the rest go on until another task fails", () => {
    const stopped = finish(strict, oneFailed, 0, "failed");
    const retried = [2, 3].reduce(
      (all, index) => retry(strict, all, { group: 0, indexes: new Set([index]) }, {}).progress,
      stopped,
    );
    expect(stagesOf(finish(strict, retried, 0, "succeeded"))[0]?.[3]).toBe("ready");
    expect(stagesOf(finish(strict, retried, 0, "failed"))[0]?.[3]).toBe("cancelled");
  });
});
