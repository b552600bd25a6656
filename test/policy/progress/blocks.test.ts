import { expect, it } from "vitest";
import { byBlock } from "../../../lib/policy/progress/blocks.js";
import { initialProgress } from "../../../lib/policy/progress/progress.js";
import { aGroup, aJob } from "../../support/builders.js";
import { open } from "./support.js";

it("summarizes again only the block in which a group has changed", () => {
  const summarized: number[] = [];
  const openGroups = byBlock((groups, first) => {
    summarized.push(first);
    return groups.flatMap(({ stages }, at) => (stages[0][0] === "open" ? [first + at] : []));
  });
  const before = initialProgress(aJob({ groups: Array.from({ length: 150 }, () => aGroup()) }));

  expect(openGroups(before).flat()).toEqual([]);
  expect(openGroups(open(before, 149)).flat()).toEqual([149]);
  expect(openGroups(before).flat()).toEqual([]);
  expect(summarized).toEqual([0, 64, 128, 128, 128]);
});
