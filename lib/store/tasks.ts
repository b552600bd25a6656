import { UnreadableError, UnreadableTaskError } from "../model/errors.js";
import { type Execution, type TaskRef, taskId } from "../model/execution.js";
import type { Task, TaskAttempt } from "../model/task.js";
import { archivableAttempts, taskFor } from "../policy/retry/attempts.js";
import { Documents, deserialize, serialize } from "./documents.js";
import type { Retention } from "./retention.js";
import { attemptSpelling, taskSpelling } from "./spellings.js";
import type { Key, Table } from "./table.js";

/**
 * Old attempts are archived in batches of this many, because preemptions and manual retries have no limit, while an
 * item's size has one.
 */
const ARCHIVE_AT_ATTEMPTS = 50;

export const taskPartition = (task: TaskRef): string => `TASK#${taskId(task)}`;
const taskKey = (task: TaskRef): Key => ({ pk: taskPartition(task), sk: "TASK" });

export class Tasks {
  private readonly documents: Documents<Task>;

  constructor(
    private readonly table: Table,
    private readonly retention: Retention,
  ) {
    this.documents = new Documents(table, ({ outcome }) => outcome && retention.fromNow(), taskSpelling);
  }

  async get(task: TaskRef): Promise<Task | undefined> {
    return (await naming(task, this.documents.read(taskKey(task))))?.value;
  }

  /** Returns the tasks by their ids. A task that has never been booked has no item. */
  async getMany(tasks: TaskRef[]): Promise<Map<string, Task>> {
    const found = await this.documents.readMany(tasks.map(taskKey));
    return new Map(found.map(({ value }) => [taskId(value.owner), value]));
  }

  /** Applies `change` to the task as the given execution sees it (see `taskFor`), and stores the result. */
  change(execution: Execution, change: (task: Task) => Task, likelyAbsent = false): Promise<Task> {
    const changed = (stored: Task | undefined): Promise<Task> | Task => {
      const task = change(taskFor(stored, execution));
      return task === stored ? task : this.archive(task);
    };
    return naming(execution, this.documents.change(taskKey(execution), changed, likelyAbsent));
  }

  /** Returns all the task's attempts in order, including the archived ones. */
  async allAttempts(task: Task): Promise<TaskAttempt[]> {
    if (!task.archivedPages) return task.attempts;
    const pages = await this.table.query({ pk: taskPartition(task.owner), prefix: "PAST#" });
    const all = [
      ...pages.flatMap(({ data }) => deserialize<TaskAttempt[]>(data).map(attemptSpelling.read)),
      ...task.attempts,
    ];
    return [...new Map(all.map((attempt) => [attempt.number, attempt])).values()].sort(
      (a, b) => a.number - b.number,
    );
  }

  /** Moves old attempts to an item of their own, once there are enough of them. */
  private async archive(task: Task): Promise<Task> {
    const past = archivableAttempts(task);
    if (past.length < ARCHIVE_AT_ATTEMPTS) return task;
    // A page is named after the attempts that it holds, so that a writer that loses a race overwrites no other
    // page.
    const key = {
      pk: taskPartition(task.owner),
      sk: `PAST#${past[0]?.number}-${past.at(-1)?.number}-${past.length}`,
    };
    await this.table.put({
      ...key,
      data: serialize(past.map(attemptSpelling.write)),
      expiresAt: this.retention.fromNow(),
    });
    const attempts = task.attempts.filter((attempt) => !past.includes(attempt));
    return { ...task, attempts, archivedPages: (task.archivedPages ?? 0) + 1 };
  }
}

/** Makes an error about unreadable data say which task the data belongs to. */
function naming<Value>({ job, group, index }: TaskRef, work: Promise<Value>): Promise<Value> {
  return work.catch((error: unknown) => {
    if (!(error instanceof UnreadableError)) throw error;
    throw new UnreadableTaskError(
      { job, group, index },
      `in the item ${taskPartition({ job, group, index })}, ${error.message}`,
    );
  });
}
