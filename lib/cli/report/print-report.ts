import { Option } from "commander";
import type { DroverClient } from "../../client/client.js";
import { Terminal } from "../../client/terminal.js";
import { tally } from "../../client/wording.js";
import { NotFoundError } from "../../model/errors.js";
import { ON_END_NAME } from "../../model/job.js";
import type { JobReport, TaskReport } from "../../model/report.js";
import type { CommonFlags } from "../command.js";
import { answer } from "../output.js";
import { isDeployed } from "../scheduler.js";
import type { Scope } from "../target.js";
import { lines, paint, paragraphs } from "../text.js";
import {
  diverseSample,
  jobHeadline,
  type ReportView,
  renderOutput,
  renderReport,
  SHOWN,
  taskTable,
} from "./job-report.js";
import { renderAttempts } from "./task-attempts.js";

export interface ReportFlags extends CommonFlags {
  tasks?: "all" | "failed" | "none";
}

/** A job of up to this many tasks is read whole for its text report. */
const SAMPLE = 500;

export function tasksOption(): Option {
  return new Option("--tasks <which>", "the tasks to list (default: all in JSON)").choices([
    "all",
    "failed",
    "none",
  ]);
}

/** Returns the tasks of a scope. Those of a whole job are followed by its `onEnd`. */
export async function tasksWithOnEnd(
  client: DroverClient,
  { onEnd }: JobReport,
  choice: Parameters<DroverClient["tasks"]>[0],
): Promise<TaskReport[]> {
  const tasks = await client.tasks(choice);
  return onEnd && choice.group === undefined
    ? [...tasks, ...(await client.tasks({ ...choice, group: ON_END_NAME }))]
    : tasks;
}

/** Prints the report on a job, or on the part of it that `scope` names. `isPaused` says that no runtime is up. */
export async function printReport(
  client: DroverClient,
  job: JobReport,
  flags: ReportFlags,
  { group, index }: Omit<Scope, "job"> = {},
  isPaused = false,
): Promise<void> {
  const now = Date.now();
  const which = flags.tasks ?? (flags.json || group !== undefined ? "all" : "none");
  const tasks = which === "none" ? [] : await client.tasks({ job: job.id, group, index, which });
  if (flags.json) return answer(flags, { ...job, tasks }, () => "");

  const [only] = tasks.length === 1 ? tasks : [];
  const output = group !== undefined && only?.state === "failed" ? await lastLines(client, job.id, only) : [];
  const text =
    group === undefined
      ? renderReport({ job, listed: tasks, now, isPaused, ...(await readSample(client, job, flags)) }, flags)
      : paragraphs(
          jobHeadline(job, now, isPaused),
          only
            ? lines(renderAttempts(only, { now, whole: true }), renderOutput(output))
            : taskTable(tasks, now),
        );
  answer(flags, undefined, () =>
    lines(text, isDeployed(flags) && paint("dim", consoleLink(job.executionArn))),
  );
}

/** Returns the URL of the execution's page in the Step Functions console. */
export function consoleLink(executionArn: string): string {
  const [, partition, , region] = executionArn.split(":");
  const domain =
    partition === "aws-cn"
      ? "amazonaws.cn"
      : partition === "aws-us-gov"
        ? "amazonaws-us-gov.com"
        : "aws.amazon.com";
  return `https://console.${domain}/states/home?region=${region}#/v2/executions/details/${executionArn}`;
}

async function readSample(
  client: DroverClient,
  { id, counts }: JobReport,
  flags: ReportFlags,
): Promise<Pick<ReportView, "sample" | "complete" | "failures">> {
  if (flags.tasks === "none") return { sample: [], complete: true, failures: [] };
  const read = async (which: "all" | "notable" | "failed"): Promise<TaskReport[]> =>
    (await client.call("tasks", { job: id, which, limit: SAMPLE })).tasks;

  const { total } = tally(counts);
  const sample = await read(total <= SAMPLE ? "all" : "notable");
  const complete = total <= SAMPLE && sample.length === total;
  const failed = (complete || !counts.failed ? sample : await read("failed")).filter(
    ({ state }) => state === "failed",
  );
  const failures = await Promise.all(
    diverseSample(failed, SHOWN.failures).map(async (task) => ({
      task,
      lastLines: await lastLines(client, id, task),
    })),
  );
  return { sample, complete, failures };
}

async function lastLines(
  client: DroverClient,
  job: string,
  { group, index, attempts }: TaskReport,
): Promise<string[]> {
  const tail = new Terminal();
  try {
    for (let after: string | undefined, more = attempts.length > 0; more; ) {
      const { pieces, next, complete } = await client.call("logs", { job, group, index, after });
      for (const piece of pieces) tail.append(piece);
      more = !complete && pieces.length > 0;
      after = next;
    }
  } catch (error) {
    // Logs can expire before their job does.
    if (!(error instanceof NotFoundError)) throw error;
  }
  return tail.last(SHOWN.outputLines);
}
