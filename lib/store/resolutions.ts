import pMap from "p-map";
import { groupBy } from "../model/collections.js";
import type { TaskRef } from "../model/execution.js";
import { taskId } from "../model/execution.js";
import type { Resolution } from "../model/reuse.js";
import { laterEpoch } from "../model/reuse.js";
import { Documents } from "./documents.js";
import type { Retention } from "./retention.js";
import type { Key, Table } from "./table.js";

type Page = Record<number, Resolution>;
type Ref = Pick<TaskRef, "job" | "group">;

/** A resolution may hold an output of 4 KB, and a page must fit in an item of 400 KB. */
const TASKS_PER_PAGE = 64;

const pageOf = (index: number): number => Math.floor(index / TASKS_PER_PAGE);
const pageKey = ({ job, group }: Ref, page: number): Key => ({
  pk: `RESOLVED#${job}.${group}#${page}`,
  sk: "RESOLVED",
});

/** Stores the resolutions of a group's tasks in pages, so that reusing a task costs a small part of a write. */
export class Resolutions {
  private readonly pages: Documents<Page>;

  constructor(table: Table, retention: Retention) {
    this.pages = new Documents(table, retention.fromNow);
  }

  async get({ index, ...group }: TaskRef): Promise<Resolution | undefined> {
    return (await this.pages.read(pageKey(group, pageOf(index))))?.value[index];
  }

  /** Returns the resolutions by index. Those of other tasks in the same pages come with them. */
  async getMany(group: Ref, indexes: number[]): Promise<Page> {
    const keys = [...new Set(indexes.map(pageOf))].map((page) => pageKey(group, page));
    return Object.assign({}, ...(await this.pages.readMany(keys)).map(({ value }) => value));
  }

  /** Returns the resolutions of tasks of one job, by the tasks' ids. */
  async ofTasks(tasks: TaskRef[]): Promise<Map<string, Resolution | undefined>> {
    const read = async (own: TaskRef[]): Promise<[string, Resolution | undefined][]> => {
      const found = own[0]
        ? await this.getMany(
            own[0],
            own.map(({ index }) => index),
          )
        : {};
      return own.map((task) => [taskId(task), found[task.index]]);
    };
    return new Map(
      (await pMap(groupBy(tasks, ({ group }) => group).values(), read, { concurrency: 25 })).flat(),
    );
  }

  /** Stores each resolution, or what `merge` makes of it and the stored one, and returns those that stand. */
  async put(group: Ref, resolutions: ReadonlyMap<number, Resolution>, merge = laterEpoch): Promise<Page> {
    const putPage = ([number, own]: [number, [number, Resolution][]]): Promise<Page> =>
      this.pages.change(
        pageKey(group, number),
        (page = {}) => {
          const merged = own.map(
            ([index, next]) => [index, page[index] ? merge(page[index], next) : next] as const,
          );
          return merged.every(([index, one]) => one === page[index])
            ? page
            : { ...page, ...Object.fromEntries(merged) };
        },
        true,
      );
    const byPage = groupBy(resolutions, ([index]) => pageOf(index));
    return Object.assign({}, ...(await pMap(byPage, putPage, { concurrency: 8, stopOnError: false })));
  }
}
