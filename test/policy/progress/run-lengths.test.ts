import fc from "fast-check";
import { describe, expect, it } from "vitest";
import {
  countOf,
  differences,
  indexesOf,
  mapValues,
  uniform,
  valueAt,
  withValues,
} from "../../../lib/policy/progress/run-lengths.js";
import { expand } from "../../faults/invariants/parents.js";

const LENGTH = 30;
const value = fc.constantFrom("a", "b", "c");
const values = fc.array(value, { minLength: LENGTH, maxLength: LENGTH });
const runsOf = (plain: string[]) => withValues(uniform("a", plain.length), plain.entries());
const isShortest = (runs: ReturnType<typeof runsOf>) =>
  runs.every(([value, length], at) => length > 0 && value !== runs[at - 1]?.[0]);

describe("run lengths", () => {
  it("read as a plain list does", () => {
    fc.assert(
      fc.property(values, (plain) => {
        const runs = runsOf(plain);
        const notC = [...plain.keys()].filter((index) => plain[index] !== "c");
        expect(plain.map((_, index) => valueAt(runs, index))).toEqual(plain);
        expect([...indexesOf(runs, "a", "b")]).toEqual(notC);
        expect(countOf(runs, "a", "b")).toBe(notC.length);
      }),
    );
  });

  it("change as a plain list does, the last change winning, and stay as short as they can be", () => {
    fc.assert(
      fc.property(values, fc.array(fc.tuple(fc.nat(LENGTH - 1), value)), (plain, changes) => {
        const before = runsOf(plain);
        const expected = changes.reduce((list, [index, value]) => list.with(index, value), plain);
        const after = withValues(before, changes);
        expect(expand(after)).toEqual(expected);
        expect(isShortest(after)).toBe(true);
        expect(differences(before, after)).toEqual(
          [...plain.keys()].filter((at) => plain[at] !== expected[at]),
        );
        expect(expand(before)).toEqual(plain);
      }),
    );
  });

  it("merge when a mapping makes neighbours equal", () => {
    expect(mapValues(runsOf([..."abbac"]), (value) => (value === "b" ? "a" : value))).toEqual([
      ["a", 4],
      ["c", 1],
    ]);
  });

  it("are the very same runs when nothing changes", () => {
    const runs = runsOf([..."abc"]);
    expect(withValues(runs, [[1, "b"]])).toBe(runs);
    expect(mapValues(runs, (value) => value)).toBe(runs);
  });

  it("refuse an index past their end", () => {
    expect(() => valueAt(uniform("a", 3), 3)).toThrow("there is no task 3");
    expect(() => withValues(uniform("a", 3), [[3, "b"]])).toThrow("there is no task 3");
  });
});
