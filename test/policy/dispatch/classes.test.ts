import { describe, expect, it } from "vitest";
import { resolveClasses } from "../../../lib/config/classes.js";
import type { UserRule } from "../../../lib/model/config.js";
import type { ClassEntry } from "../../../lib/model/config-file.js";
import { classFor, describeClasses, userRule } from "../../../lib/policy/dispatch/classes.js";
import { aConfig } from "../../support/builders.js";

const configOf = (entries?: ClassEntry[], users: UserRule[] = []) =>
  aConfig({ classes: resolveClasses(entries, ["lab"]), users });

describe("resolveClasses", () => {
  it("gives one default class for each policy, with DUCC's tiers", () => {
    expect(configOf().classes).toMatchObject([
      { name: "normal", policy: "FAIR_SHARE", tier: 10, weight: 100, default: true, expandByDoubling: false },
      { name: "fixed", policy: "FIXED_SHARE", tier: 5, default: true },
      { name: "reserve", policy: "RESERVE", tier: 1, default: true },
    ]);
  });

  it("inherits all but abstract and default, through chains and from later entries", () => {
    const { classes } = configOf([
      { name: "child", parent: "middle", quota: { cpus: 2 } },
      { name: "middle", parent: "base", weight: 7, default: true },
      {
        name: "base",
        abstract: true,
        policy: "FIXED_SHARE",
        weight: 1,
        clusters: ["lab"],
        quota: { cpus: 9, gpus: 1 },
      },
    ]);
    expect(classes).toMatchObject([
      { name: "child", policy: "FIXED_SHARE", tier: 5, weight: 7, default: false, clusters: ["lab"] },
      { name: "middle", default: true },
    ]);
    expect(classes[0]?.quota).toEqual({ cpus: 2, gpus: 1 });
  });

  it("makes a policy's first class its default when none is marked", () => {
    const { classes } = configOf([{ name: "constructor" }, { name: "__proto__", parent: "constructor" }]);
    expect(classes.map((one) => one.default)).toEqual([true, false]);
  });

  it.each<[ClassEntry[], string]>([
    [[{ name: "a" }, { name: "a" }], 'classes[1].name: there is already a class named "a"'],
    [
      [{ name: "base" }, { name: "a", parent: "bass" }],
      'classes[1].parent: there is no class "bass"; did you mean "base"?',
    ],
    [[{ name: "a", parent: "a" }], "classes[0].parent: inheritance loops: a -> a"],
    [
      [
        { name: "c", parent: "a" },
        { name: "a", parent: "b" },
        { name: "b", parent: "a" },
      ],
      "classes[1].parent: inheritance loops: a -> b -> a",
    ],
    [[{ name: "a", debug: "nowhere" }], 'classes[0].debug: there is no class "nowhere"; the choices are a'],
    [
      [
        { name: "a", debug: "b" },
        { name: "b", abstract: true },
      ],
      'classes[0].debug: class "b" is abstract, so no job can run in it',
    ],
    [
      [
        { name: "a", default: true },
        { name: "b", parent: "a", default: true },
      ],
      'classes[1].default: "a" is already the default FAIR_SHARE class',
    ],
    [
      [{ name: "a" }, { name: "b", abstract: true, default: true }],
      "classes[1].default: an abstract class cannot be a default",
    ],
    [
      [{ name: "a", clusters: ["lab", "lap"] }],
      'classes[0].clusters[1]: there is no cluster "lap"; did you mean "lab"?',
    ],
    [[{ name: "a", abstract: true }], "classes: there must be at least one class that is not abstract"],
  ])("refuses %j", (entries, message) => {
    expect(() => configOf(entries)).toThrow(expect.objectContaining({ name: "InputError", message }));
  });

  it("reports all problems at once", () => {
    expect(() =>
      configOf([
        { name: "a", parent: "x" },
        { name: "b", debug: "y" },
      ]),
    ).toThrow(/\[0\]\.parent.*\n.*\[1\]\.debug/);
  });
});

const config = configOf(
  [
    { name: "normal" },
    { name: "genomics", users: ["ada"], debug: "probe" },
    { name: "fixed", policy: "FIXED_SHARE" },
    { name: "probe", policy: "FIXED_SHARE", users: ["ada"] },
    { name: "open", debug: "probe" },
  ],
  [
    { name: "ada", class: "genomics", quota: { cpus: 4 }, allotmentMiB: 1 },
    { name: "*", quota: { cpus: 1, gpus: 2 }, allotmentMiB: 2 },
  ],
);

describe("classFor", () => {
  it.each([
    ["bob", undefined, false, "normal"],
    ["ada", undefined, false, "genomics"],
    ["ada", "normal", false, "normal"],
    ["ada", undefined, true, "probe"],
    ["bob", undefined, true, "fixed"],
  ])("puts %s, asking for %s with debug %s, in %s", (user, requested, debug, expected) => {
    expect(classFor({ user, requested, debug }, config).name).toBe(expected);
  });

  it.each([
    ["genomic", false, 'class: there is no class "genomic"; did you mean "genomics"?'],
    ["genomics", false, 'class: user "bob" is not among the users of class "genomics"'],
    ["open", true, 'debug: user "bob" is not among the users of class "probe"'],
  ])("refuses %s with debug %s", (requested, debug, message) => {
    expect(() => classFor({ user: "bob", requested, debug }, config)).toThrow(message);
  });

  it("says so when there is no class to debug in, or to default to", () => {
    expect(() => classFor({ user: "bob", debug: true }, configOf([{ name: "a" }]))).toThrow("no debug class");
    const onlyReserve = configOf([{ name: "r", policy: "RESERVE" }]);
    expect(() => classFor({ user: "bob", debug: false }, onlyReserve)).toThrow("no default class");
  });
});

describe("ruleFor", () => {
  it("falls back key by key on everyone's rule, and then on the defaults", () => {
    expect(userRule("ada", config)).toEqual({
      name: "ada",
      class: "genomics",
      quota: { cpus: 4, gpus: 2 },
      allotmentMiB: 1,
    });
    expect(userRule("bob", config)).toEqual({ name: "bob", quota: { cpus: 1, gpus: 2 }, allotmentMiB: 2 });
    expect(userRule("bob", configOf())).toEqual({ name: "bob", quota: {}, allotmentMiB: 65_536 });
  });
});

describe("describeClasses", () => {
  it("names the defaults, the classes that can reserve, and each debug class", () => {
    const { classes, ...summary } = describeClasses(config);
    expect(summary).toEqual({
      default: "normal",
      defaultFixed: "fixed",
      defaultReserve: null,
      reserveClasses: ["fixed", "probe"],
    });
    expect(classes.slice(0, 3)).toMatchObject([
      { name: "normal", preemptable: true, debugClass: "fixed" },
      { name: "genomics", preemptable: true, debugClass: "probe" },
      { name: "fixed", preemptable: false },
    ]);
  });
});
