import { describe, expect, it } from "vitest";
import { resolveConfig } from "../../../lib/config/resolve.js";
import { admitJob } from "../../../lib/policy/admission/admission.js";

const presets = [
  { withLabel: "!small|large", resources: { cpus: 2 } },
  { withLabel: "small", resources: { cpus: 3 } },
  { withLabel: "lar.*", resources: { cpus: 4 } },
  { withLabel: "small", withName: "sort", resources: { cpus: 5 } },
];

function admit(group: object, defaults = {}) {
  const job = { defaults, groups: [{ name: "work", command: "true", ...group }] };
  const config = resolveConfig({ presets }, "agents");
  const { spec, warnings } = admitJob(job, { config, nodes: [], caller: { user: "ada", admin: false } });
  return { cpus: spec.groups[0]?.resources.cpus, warnings };
}

describe("withLabel", () => {
  it.each([
    [{}, 2],
    [{ labels: ["small"] }, 3],
    [{ labels: ["large", "small"] }, 4],
    [{ labels: ["small"], name: "sort" }, 5],
    [{ labels: ["large"], name: "sort" }, 4],
    [{ labels: ["large"], resources: { cpus: 6 } }, 6],
  ])("gives the group %j %d cpus", (group, cpus) => expect(admit(group)).toEqual({ cpus, warnings: [] }));

  it("sees the labels of defaults, unless the group has its own", () => {
    expect(admit({}, { labels: ["large"] }).cpus).toBe(4);
    expect(admit({ labels: ["small"] }, { labels: ["large"] }).cpus).toBe(3);
  });

  it("matches a whole label, and warns of a label that no preset names", () => {
    expect(admit({ labels: ["smaller"] })).toEqual({
      cpus: 2,
      warnings: [`group "work": no preset's withLabel matches the label "smaller"`],
    });
  });

  it.each([
    [{ sizing: "learned" }, "presets[0]: must have withName or withLabel"],
    [{ withLabel: "!(" }, 'presets[0].withLabel: "(" is not a regular expression'],
    [{ withName: "a", labels: ["b"] }, "presets[0].labels: unknown key"],
  ])("is checked in the preset %j", (preset, message) => {
    expect(() => resolveConfig({ presets: [preset] }, "agents")).toThrow(message);
  });
});
