import type { GroupProgress, Progress } from "../../model/progress.js";

const GROUPS_PER_BLOCK = 64;

/**
 * Makes a function that summarizes a job's groups block by block. A cycle changes few of thousands of groups, and the
 * others keep their identity, so only the blocks that have changed are summarized again.
 */
export function byBlock<Summary>(
  summarize: (groups: GroupProgress[], firstPosition: number) => Summary,
): (progress: Pick<Progress, "groups">) => Summary[] {
  const known = new WeakMap<GroupProgress, { block: GroupProgress[]; first: number; summary: Summary }>();
  return ({ groups }) => {
    const summaries: Summary[] = [];
    for (let first = 0; first < groups.length; first += GROUPS_PER_BLOCK) {
      const head = groups[first] as GroupProgress;
      let entry = known.get(head);
      if (entry?.first !== first || !isUnchanged(entry.block, groups, first)) {
        const block = groups.slice(first, first + GROUPS_PER_BLOCK);
        entry = { block, first, summary: summarize(block, first) };
        known.set(head, entry);
      }
      summaries.push(entry.summary);
    }
    return summaries;
  };
}

function isUnchanged(block: GroupProgress[], groups: GroupProgress[], first: number): boolean {
  for (let at = 0; at < GROUPS_PER_BLOCK; at++) if (block[at] !== groups[first + at]) return false;
  return true;
}
