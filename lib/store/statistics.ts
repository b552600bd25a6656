import pMap from "p-map";
import { groupBy } from "../model/collections.js";
import type { GroupProgress, GroupStatistics, Progress } from "../model/progress.js";
import type { Job } from "../model/stored-job.js";
import { byBlock } from "../policy/progress/blocks.js";
import { isUnfinished, progressAt } from "../policy/progress/progress.js";
import { Documents } from "./documents.js";
import { statisticsOf } from "./job-codec.js";
import type { Key, Table } from "./table.js";

type Page = Record<number, GroupStatistics>;

/** A job keeps 10,000 run times, or 16 for each group if that is more, so a page holds 10,000 at most. */
const GROUPS_PER_PAGE = 64;
const MAX_GROUPS_ON_JOB = 32;

const groupsWithStatistics = byBlock((groups, first) =>
  groups.flatMap(({ causes }, at) => (causes ? [first + at] : [])),
);
const pageOf = (position: number): number => Math.floor(position / GROUPS_PER_PAGE);
const pageKey = (job: string, page: number): Key => ({ pk: `JOB#${job}`, sk: `STATISTICS#${page}` });

/**
 * Keeps the statistics of a job with many groups in pages, apart from its progress. An outcome is counted on the
 * job's item, in the same write that applies it, and so it is counted once. The totals are copied to their page
 * later, and only then leave the item. While a group's statistics are on the item, they override the page.
 */
export class Statistics {
  private readonly pages: Documents<Page>;

  constructor(table: Table) {
    this.pages = new Documents(table);
  }

  keysOf({ id, statisticsPages = [] }: Job): Key[] {
    return statisticsPages.map((page) => pageKey(id, page));
  }

  /** Returns the progress with the statistics of the given groups filled in, or with those of all its groups. */
  async restore(job: Job, positions: Iterable<number> = job.progress.groups.keys()): Promise<Progress> {
    const { id, progress, statisticsPages } = job;
    if (!statisticsPages) return progress;
    const lacking = [...positions].filter((position) => mayLackStatistics(progress.groups[position]));
    const numbers = [...new Set(lacking.map(pageOf))].filter((page) => statisticsPages.includes(page));
    if (numbers.length === 0) return progress;
    const pages = await this.pages.readMany(numbers.map((page) => pageKey(id, page)));
    const stored: Page = Object.assign({}, ...pages.map(({ value }) => value));
    const groups = [...progress.groups];
    for (const position of lacking)
      groups[position] = { ...progressAt(progress, position), ...stored[position] };
    return { ...progress, groups };
  }

  /** Returns the job with its next progress. If the stored job holds too many statistics, they move to pages first. */
  async moveOut(stored: Job, next: Progress): Promise<Job> {
    const held = groupsWithStatistics(stored.progress).flat();
    if (held.length <= MAX_GROUPS_ON_JOB) return { ...stored, progress: next };

    const byPage = groupBy(held, pageOf);
    const copy = ([page, positions]: [number, number[]]): Promise<Page> =>
      this.pages.change(pageKey(stored.id, page), (before) => ({
        ...before,
        ...Object.fromEntries(positions.map((at) => [at, statisticsOf(progressAt(stored.progress, at))])),
      }));
    await pMap(byPage, copy, { concurrency: 8, stopOnError: false });

    const groups = [...next.groups];
    for (const position of held) {
      const { stages, rounds, notable, causes } = progressAt(next, position);
      if (causes === progressAt(stored.progress, position).causes)
        groups[position] = { stages, rounds, notable };
    }
    const statisticsPages = [...new Set([...(stored.statisticsPages ?? []), ...byPage.keys()])];
    return { ...stored, progress: { ...next, groups }, statisticsPages };
  }
}

/** A group in which no task has ever ended has no statistics to read. */
function mayLackStatistics(group: GroupProgress | undefined): boolean {
  if (!group || group.causes) return false;
  return group.rounds.some(([round]) => round > 0) || !group.stages.every(([stage]) => isUnfinished(stage));
}
