import { setTimeout as sleep } from "node:timers/promises";
import { type Command, Option } from "commander";
import type { DroverClient } from "../../client/client.js";
import { NotFoundError } from "../../model/errors.js";
import { isFinal, type TaskReport } from "../../model/report.js";
import { plural } from "../../model/units.js";
import { type CommonFlags, command, wholeNumber } from "../command.js";
import { writeLogFiles } from "../log-files.js";
import { collectLogs, type LogSink, type LogSource, printLogs } from "../log-sinks.js";
import { answer, say } from "../output.js";
import { tasksWithOnEnd } from "../report/print-report.js";
import { noteIfPaused, withScheduler } from "../scheduler.js";
import { commandLineFor, JOB_HELP, type Scope, scopeOf, TARGET_HELP } from "../target.js";

interface Flags extends CommonFlags {
  follow?: boolean;
  attempt?: number;
  out?: string;
}

interface Cursor extends LogSource {
  after?: string;
  complete: boolean;
}

export function logsCommand(): Command {
  return command(
    "logs",
    "Print what tasks wrote",
    "drover logs 3f2a align:17 --follow",
    "drover logs 3f2a align:17 --attempt 1",
    "drover logs last --out logs",
  )
    .argument("<job>", JOB_HELP)
    .argument("[target]", TARGET_HELP)
    .option("-f, --follow", "go on printing until the tasks end")
    .option(
      "--attempt <number>",
      "this attempt (default: the one that succeeded, else the newest)",
      wholeNumber(1),
    )
    .addOption(
      new Option("--out <dir>", "write every attempt's output to a file in this folder").conflicts("follow"),
    )
    .action(async (job: string, target: string | undefined, flags: Flags) => {
      const scope = scopeOf(job, target);
      if (flags.out !== undefined) return saveLogs(scope, flags.out, flags);
      const collected = collectLogs();
      const reader = new LogReader(scope, flags, flags.json ? collected : printLogs());
      let hasReusedTasks = false;
      await withScheduler(flags, "look", async (scheduler) => {
        // A name could come to mean a newer job while this one is followed.
        const { id, cached } = await scheduler.client.call("job", { job: scope.job });
        scope.job = id;
        hasReusedTasks = Boolean(cached);
        // Nothing more will be written while this process holds the state folder.
        const follows = flags.follow && scheduler.kind !== "passive";
        for (;;) {
          const began = performance.now();
          if (!(await reader.readNew(scheduler.client))) return;
          if (!follows) return noteIfPaused(scheduler, flags, scope.job);
          await sleep(Math.max(scheduler.kind === "deployed" ? 1000 : 200, performance.now() - began));
        }
      });
      if (!reader.foundAny) {
        const next = `\`${commandLineFor(flags, "status", job, target)}\` lists what has run.`;
        if (flags.attempt) throw new NotFoundError(`There is no attempt ${flags.attempt} there. ${next}`);
        say(`No attempt has started there. ${next}`);
        if (hasReusedTasks)
          say("The log of a reused task is with the job that ran it, which `drover status JOB TASK` names.");
      }
      answer(flags, { logs: collected.logs() }, () => "");
    });
}

function saveLogs(scope: Scope, folder: string, flags: Flags): Promise<void> {
  return withScheduler(flags, "look", async ({ client }) => {
    const job = await client.call("job", { job: scope.job });
    const tasks = await tasksWithOnEnd(client, job, { ...scope, job: job.id });
    const files = await writeLogFiles(client, { job: job.id, tasks, attempt: flags.attempt }, folder);
    answer(
      flags,
      { files },
      () => `Wrote ${plural(files.length, "file")} to ${folder}, named GROUP.INDEX.ATTEMPT.log.`,
    );
  });
}

/** Remembers how far each attempt's output has been read, so that it can continue with another runtime. */
class LogReader {
  /** This holds a cursor for each attempt of each task, from the first attempt that was chosen onwards. */
  private readonly cursors = new Map<string, Cursor[]>();

  constructor(
    private readonly scope: Scope,
    private readonly flags: Flags,
    private readonly sink: LogSink,
  ) {}

  get foundAny(): boolean {
    return [...this.cursors.values()].some(({ length }) => length > 0);
  }

  /** Writes all new output to the sink. Returns true if more may come. */
  async readNew(client: DroverClient): Promise<boolean> {
    const tasks = await client.tasks(this.scope);
    let more = false;
    for (const task of tasks) {
      const cursors = this.cursorsOf(task);
      for (const cursor of cursors) {
        if (!(await this.drain(client, cursor, tasks.length > 1 || cursors.length > 1))) return false;
      }
      const chosenEnded = this.flags.attempt !== undefined && cursors[0]?.complete;
      more ||= !isFinal(task.state) && !chosenEnded;
    }
    return more;
  }

  private cursorsOf({ group, index, attempts }: TaskReport): Cursor[] {
    const key = `${group}:${index}`;
    const known = this.cursors.get(key);
    const best = attempts.find(({ cause }) => cause === "success") ?? attempts.at(-1);
    const fresh = attempts.filter(({ number }) => {
      if (this.flags.attempt !== undefined) return number === this.flags.attempt && !known?.length;
      return known ? number > (known.at(-1)?.attempt ?? 0) : number === best?.number;
    });
    const cursors = [
      ...(known ?? []),
      ...fresh.map(({ number }) => ({ group, index, attempt: number, complete: false })),
    ];
    this.cursors.set(key, cursors);
    return cursors;
  }

  /** Writes one attempt's new output to the sink. Returns false if nobody is reading any more. */
  private async drain(client: DroverClient, cursor: Cursor, headed: boolean): Promise<boolean> {
    const { group, index, attempt } = cursor;
    while (!cursor.complete) {
      const page = await client.call("logs", {
        job: this.scope.job,
        group,
        index,
        attempt,
        after: cursor.after,
      });
      cursor.after = page.next;
      cursor.complete = page.complete;
      if (!(await this.sink.take(cursor, page.pieces, headed))) return false;
      if (page.pieces.length === 0) break;
    }
    return true;
  }
}
