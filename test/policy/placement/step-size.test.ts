import { expect, it } from "vitest";
import { MAX_SELECTORS } from "../../../lib/model/input-limits.js";
import { MAX_CAUSE_CHARACTERS } from "../../../lib/model/steps.js";
import { reasonToPlaceAgain } from "../../../lib/policy/dispatch/withdrawal.js";
import { boundPlacement, newestNames } from "../../../lib/policy/placement/step-size.js";

const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));
const names = (length: number, filler: string) =>
  Array.from({ length: 1000 }, (_, at) => String(at).padEnd(length, filler));

it.each(["c", "字", "\u0001"])(
  "keeps the largest placement within an execution's data, with names of %j",
  (filler) => {
    const clusters = names(255, filler);
    const avoid = names(100, "n");
    const call = { selector: filler.repeat(4096), outcome: "error", detail: filler.repeat(500) } as const;
    const selectors = Array(MAX_SELECTORS).fill(call);
    const placement = boundPlacement({
      clusters,
      avoid,
      selectors,
      rationale: clusters.join(),
      configVersion: 1,
    });
    const excludedClusters = newestNames(clusters);
    const withdrawal = reasonToPlaceAgain(
      { clusters: placement.clusters, since: 0, configVersion: 1 } as never,
      {
        now: 60_000,
        configVersion: 1,
        placement: { criteria: [], nodeTags: [], startWithinSeconds: 1 },
        candidates: (excluded) => clusters.filter((name) => !excluded.includes(name)),
      },
    );

    expect(withdrawal?.exclude).toEqual(placement.clusters);
    expect(JSON.stringify(withdrawal).length).toBeLessThan(MAX_CAUSE_CHARACTERS);
    // The state's other fields, and its token, take a few kilobytes.
    expect(bytesOf({ placement, excludedClusters, withdrawn: JSON.stringify(withdrawal) })).toBeLessThan(
      240_000,
    );
    expect([placement.clusters[0], placement.avoid.at(-1), excludedClusters.at(-1)]).toEqual([
      clusters[0],
      avoid[999],
      clusters[999],
    ]);
  },
);

it("leaves alone a placement among 1,000 clusters with short names", () => {
  const placement = {
    clusters: names(8, "c"),
    avoid: ["n1"],
    selectors: [],
    rationale: "most free",
    configVersion: 1,
  };
  expect(boundPlacement(placement)).toEqual(placement);
});
