import { isFinal, type JobReport, type TaskReport } from "../../../model/report.js";
import type { RequestOf, ResponseOf } from "../../../model/routes.js";

type Call = <Name extends "tasks" | "revisions">(
  name: Name,
  request: RequestOf<Name>,
) => Promise<ResponseOf<Name>>;

export interface Mirrored {
  /** These are the tasks read so far, in the job's order. The array stays the same until one of them changes. */
  tasks: TaskReport[];
  /** This many tasks are still to be read, or read again. */
  behind: number;
}

interface Range {
  offset: number;
  limit: number;
}

/** The first step is short, so that a big job has something to show at once. */
const FIRST_STEP_TASKS = 200;
const STEP_TASKS = 1000;
const MAX_CALLS = 4;
/** Reading this many unneeded tasks is cheaper than making another call. */
const BRIDGED_GAP = 25;

/**
 * Keeps the page's copy of a job's tasks. Each is read once, and again only while it is open or when it has
 * changed.
 */
export class TaskMirror {
  private readonly reports: (TaskReport | undefined)[] = [];
  private readonly readAt: (string | undefined)[] = [];
  private mirrored?: Mirrored;
  private lastJob?: string;
  private sizes?: string;

  constructor(private readonly call: Call) {}

  /** Reads a bounded number of the tasks that are missing or out of date. */
  async step(job: JobReport): Promise<Mirrored> {
    const described = JSON.stringify(job);
    const isSettled = isFinal(job.state) && described === this.lastJob && !this.reports.some(isStoppingCopy);
    if (isSettled && this.mirrored?.behind === 0) return this.mirrored;

    // A group that gets its tasks at run time moves all those after it.
    const sizes = job.groups.map(({ tasks }) => tasks).join();
    if (sizes !== (this.sizes ?? sizes)) this.forget();
    this.sizes = sizes;

    // The revisions are read first, so that a report is never older than the revision that is recorded for it.
    const { runs } = await this.call("revisions", { job: job.id });
    const revisions = runs.flatMap(({ revision, tasks }) => Array<string>(tasks).fill(revision));
    const positions = [...revisions.keys()];
    const isStale = (at: number): boolean => revisions[at] !== this.readAt[at];
    const wanted = positions.filter((at) => isStale(at) || isStoppingCopy(this.reports[at]));
    const budget = this.mirrored ? STEP_TASKS : FIRST_STEP_TASKS;
    const choices: Omit<RequestOf<"tasks">, "job">[] = rangesOver(wanted, budget);
    if (!this.mirrored && revisions.length > budget) choices.push({ which: "notable", limit: budget });
    if (!isFinal(job.state)) choices.push({ which: "open", limit: 2 * STEP_TASKS });
    const pages = await Promise.all(choices.map((choice) => this.call("tasks", { job: job.id, ...choice })));

    const starts = groupStarts(job);
    const read = pages.flatMap(({ tasks }) => tasks);
    for (const task of read) {
      const at = (starts.get(task.group) ?? 0) + task.index;
      this.reports[at] = task;
      this.readAt[at] = revisions[at];
    }
    const unchanged = read.length === 0 && this.mirrored?.tasks;
    const tasks = unchanged || this.reports.filter((task) => task !== undefined);
    this.lastJob = described;
    this.mirrored = { tasks, behind: positions.filter(isStale).length };
    return this.mirrored;
  }

  private forget(): void {
    this.reports.length = 0;
    this.readAt.length = 0;
    this.mirrored = undefined;
  }
}

/** Returns the position of each group's first task among all the job's tasks. */
export function groupStarts({ groups }: Pick<JobReport, "groups">): Map<string, number> {
  const starts = new Map<string, number>();
  let start = 0;
  for (const { name, tasks } of groups) {
    starts.set(name, start);
    start += tasks;
  }
  return starts;
}

/** Returns true if the task has ended, but a copy that lost is still being stopped. */
function isStoppingCopy(task: TaskReport | undefined): boolean {
  return task !== undefined && isFinal(task.state) && task.attempts.some(({ cause }) => cause === undefined);
}

function rangesOver(positions: number[], budget: number): Range[] {
  const ranges: Range[] = [];
  let left = budget;
  for (const position of positions) {
    const last = ranges.at(-1);
    const growth = last ? position + 1 - last.offset - last.limit : Number.POSITIVE_INFINITY;
    if (last && growth <= Math.min(left, BRIDGED_GAP)) {
      last.limit += growth;
      left -= growth;
    } else if (left > 0 && ranges.length < MAX_CALLS) {
      ranges.push({ offset: position, limit: 1 });
      left--;
    } else break;
  }
  return ranges;
}
