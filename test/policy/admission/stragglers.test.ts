import { describe, expect, it } from "vitest";
import { admitJob } from "../../../lib/policy/admission/admission.js";
import { aConfig, aNode } from "../../support/builders.js";

function ruleFor(stragglerHandling: unknown, group = {}) {
  const document = { groups: [{ name: "work", command: "true", stragglerHandling, ...group }] };
  const context = { config: aConfig(), nodes: [aNode()], caller: { user: "ada", admin: false } };
  return admitJob(document, context).spec.groups[0]?.stragglers;
}

const type = "quantile-deviation";
const parameters = { quantile: 0.5, multiplier: 2 };

describe("Cook's vectors for the job file", () => {
  it.each([{ type: "none" }, { type: "NONE", parameters: {} }, {}])(
    "%j gives the scan no rule",
    (handling) => {
      expect(ruleFor(handling)).toBeUndefined();
    },
  );

  it.each([
    [{ type, parameters: { ...parameters, quantile: 0 } }, /quantile: .*between 0 and 1/],
    [{ type, parameters: { ...parameters, quantile: 1 } }, /quantile: .*between 0 and 1/],
    [{ type, parameters: { ...parameters, multiplier: 1 } }, /multiplier: .*above 1/],
    [{ type, parameters: { quantile: 0.5 } }, /multiplier: .*above 1/],
    [{ type, parameters: { multiplier: 2 } }, /quantile: .*between 0 and 1/],
    [{ type: "median", parameters }, /type: .*quantile-deviation/],
  ])("refuses %j, naming the key and what it accepts", (handling, message) => {
    expect(() => ruleFor(handling)).toThrow(message);
  });

  it.each(["quantile_deviation", "QUANTILE_DEVIATION"])(
    "unlike Cook, accepts %s and writes it one way",
    (spelling) => {
      expect(ruleFor({ type: spelling, parameters })).toEqual({
        type,
        ...parameters,
        action: "restart",
        minRuntimeSeconds: 10,
        maxInterventions: 1,
      });
    },
  );
});

it.each([0, -1])("refuses an item's size of %d", (size) => {
  expect(() => ruleFor({ type, parameters }, { items: [{ value: "a", size }] })).toThrow(/size: .*above 0/);
});
