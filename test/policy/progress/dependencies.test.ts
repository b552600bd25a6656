import { describe, expect, it } from "vitest";
import type { JobSpec } from "../../../lib/model/job.js";
import type { Progress } from "../../../lib/model/progress.js";
import { blockedBy } from "../../../lib/policy/progress/blocked-by.js";
import { cancel, retry, skip } from "../../../lib/policy/progress/control.js";
import { unmetParents } from "../../../lib/policy/progress/dependencies.js";
import { applyOutcomes } from "../../../lib/policy/progress/outcomes.js";
import { completionOf, initialProgress, isOpen, roundOf } from "../../../lib/policy/progress/progress.js";
import { allowedByParents, stagesOf } from "../../faults/invariants/parents.js";
import { Random } from "../../faults/world/random.js";
import { aGroup, aJob } from "../../support/builders.js";
import { anOutcome, finish, on, open } from "./support.js";

const samples = (...names: string[]) => names.map((SAMPLE) => ({ env: { SAMPLE } }));

/** Half of the graphs list children before their parents. */
function randomSpec(random: Random): JobSpec {
  const count = random.between(2, 5);
  const positions = [...Array(count).keys()];
  const reversed = random.chance(0.5);
  const groups = positions.map((position) => {
    const parents = positions.filter(
      (other) => (reversed ? other > position : other < position) && random.chance(0.6),
    );
    const dependsOn = parents.map((parent) => {
      const mode = random.pick(["all", "each", "match"] as const);
      return on(parent, {
        mode,
        keys: mode === "match" ? ["SAMPLE"] : [],
        when: random.pick(["succeeded", "succeeded", "ended"]),
      });
    });
    return aGroup({ items: samples("a", "b", random.pick(["a", "b"]), random.pick(["a", "b"])), dependsOn });
  });
  return aJob({ groups, maxFailures: random.pick([undefined, undefined, 3]) });
}

function endSome(random: Random, spec: JobSpec, progress: Progress, share: number): Progress {
  const outcomes = stagesOf(progress).flatMap((stages, group) =>
    [...stages.keys()]
      .filter((index) => isOpen(stages[index]!) && random.chance(share))
      .map((index) => {
        const state = random.chance(0.25) ? "failed" : "succeeded";
        return anOutcome({ group, index, round: roundOf(progress, { group, index }), state });
      }),
  );
  return applyOutcomes(spec, progress, outcomes);
}

function randomStep(random: Random, spec: JobSpec, progress: Progress): Progress {
  const group = random.between(0, spec.groups.length - 1);
  const task = { group, indexes: new Set([random.between(0, 3)]) };
  const scope = random.pick([{}, { group }, task, task, task]);
  if (random.chance(0.4)) return open(progress, group, random.between(1, 4));
  if (random.chance(0.6)) return endSome(random, spec, progress, 0.5);
  return random.pick([cancel, skip, retry, retry])(spec, progress, scope, {}).progress;
}

describe("dependencies", () => {
  it("agree with a naive reading after every opening, outcome, cancel, skip and retry, and let the job end", () => {
    const seen = new Set<string>();
    for (let seed = 1; seed <= 200; seed++) {
      const random = new Random(seed);
      const spec = randomSpec(random);
      let progress = initialProgress(spec);
      for (let step = 0; step < 40; step++) {
        progress = randomStep(random, spec, progress);
        const stages = stagesOf(progress);
        const expected = stages.map((own, group) =>
          own.map((stage, index) =>
            ["blocked", "ready", "upstream-failed"].includes(stage)
              ? allowedByParents(spec, stages, group, index)
              : stage,
          ),
        );
        expect(stages.join(), `seed ${seed}, step ${step}`).toBe(expected.join());
        for (const stage of stages.flat()) seen.add(stage);
      }
      for (const _ of spec.groups)
        progress = endSome(
          random,
          spec,
          [...spec.groups.keys()].reduce((all, group) => open(all, group), progress),
          1,
        );
      expect(completionOf(progress), `seed ${seed}`).toBeDefined();
    }
    expect(seen.size).toBe(10);
  });

  const lanes = aJob({
    groups: [
      aGroup({ items: samples("a", "a", "b", "b") }),
      aGroup({ items: samples("a", "b"), dependsOn: [on(0, { mode: "match", keys: ["SAMPLE"] })] }),
      aGroup({ dependsOn: [on(1, { when: "ended" })] }),
    ],
  });

  it("hold back only the sample whose lane failed, and still run what waits for any ending", () => {
    const aligned = finish(lanes, initialProgress(lanes), 0, "failed", "succeeded", "succeeded", "succeeded");
    expect(stagesOf(aligned).slice(1)).toEqual([["upstream-failed", "ready"], ["blocked"]]);
    expect(stagesOf(finish(lanes, aligned, 1, "succeeded"))[2]).toEqual(["ready"]);
  });

  it("say how many of its own parents a task still waits for", () => {
    const progress = finish(lanes, initialProgress(lanes), 0, "succeeded");
    expect(unmetParents(lanes, progress, 1, 0)).toEqual([{ group: 0, index: 1, tasks: 1 }]);
    expect(unmetParents(lanes, progress, 1, 1)).toEqual([{ group: 0, index: 2, tasks: 2 }]);
    expect(unmetParents(lanes, progress, 2, 0)).toEqual([{ group: 1, index: 0, tasks: 2 }]);
  });

  it("name the task that failed, and not the upstream-failed ones in between", () => {
    const groups = [
      aGroup({ name: "a", tasks: 3 }),
      aGroup({ dependsOn: [on(0)] }),
      aGroup({ dependsOn: [on(1)] }),
    ];
    const chain = aJob({ groups });
    const progress = finish(chain, initialProgress(chain), 0, "succeeded", "failed", "cancelled");
    expect(blockedBy(chain, progress, 2, 0)).toEqual([{ group: "a", index: 1, state: "failed", tasks: 2 }]);
    expect(blockedBy(chain, progress, 0, 1)).toEqual([]);
  });
});
