import { count, jobDecisions, labelOf, mainAttempt, reusedSuffix, span } from "../../client/wording.js";
import { ON_END_NAME } from "../../model/job.js";
import { type GroupReport, isFinal, type JobReport, type TaskReport } from "../../model/report.js";
import { describeSize } from "../../model/resources.js";
import { formatMiB, plural } from "../../model/units.js";
import type { CommonFlags } from "../command.js";
import { table } from "../table.js";
import { commandLine, commandLineFor, taskName } from "../target.js";
import { COLUMNS, clip, lines, oneLine, paint, paragraphs, wrap } from "../text.js";
import { placements } from "./decisions.js";
import { placeOf, renderAttempts } from "./task-attempts.js";
import { describeCounts, heading, paintState } from "./words.js";

/** A report has about the same length for ten tasks as for 100,000. */
export const SHOWN = { groups: 25, decisions: 12, retriedTasks: 6, failures: 5, outputLines: 8 };

export interface ReportView {
  job: JobReport;
  /** These are the tasks to describe: all of a small job's tasks, or the first notable ones of a large job. */
  sample: TaskReport[];
  /** This is true if the sample holds every task. */
  complete: boolean;
  failures: { task: TaskReport; lastLines: string[] }[];
  /** These tasks are listed in a table, one to a line. */
  listed: TaskReport[];
  now: number;
  /** It is true if no runtime is up to work on the job. */
  isPaused?: boolean;
}

export function renderReport(view: ReportView, flags: CommonFlags): string {
  const { job, listed, now } = view;
  return paragraphs(
    jobHeadline(job, now, view.isPaused),
    groupTable(job.groups),
    job.onEnd && `onEnd: ${paintState(job.onEnd.state)}`,
    listed.length > 0 && taskTable(listed, now),
    whatDroverDid(view),
    failures(view),
    lines(...job.warnings.map((warning) => wrap(warning, `${paint("yellow", "warning:")} `))),
    nextSteps(view, flags),
  );
}

export function jobHeadline(job: JobReport, now: number, isPaused = false): string {
  const time = span(job.submittedAt, job.endedAt, now);
  const state = paintState(job.state);
  const standstill = job.held ? "held" : isPaused && "paused";
  const verdict = !isFinal(job.state)
    ? standstill
      ? `is ${paint("yellow", standstill)}, ${time} after it was submitted`
      : `has been ${state} for ${time}`
    : `${job.state === "cancelled" ? "was " : ""}${state} ${job.state === "succeeded" ? "in" : "after"} ${time}`;
  return lines(
    wrap(
      `${heading(oneLine(job.name))} ${verdict}: ${describeCounts(job.counts) || "no tasks yet"}${reusedSuffix(job)}`,
    ),
    job.reason && wrap(job.reason),
    job.after && !isFinal(job.state) && wrap(`It starts after ${job.after.join(", ")}.`),
    paint("dim", wrap(oneLine(`job ${job.id}, user ${job.user}, class ${job.class}`))),
  );
}

function groupTable(groups: readonly GroupReport[]): string {
  // If there are too many groups, those with failed or running tasks are shown first.
  const interest = ({ counts }: GroupReport): number => (counts.failed ? 2 : counts.running ? 1 : 0);
  const chosen = new Set(groups.toSorted((a, b) => interest(b) - interest(a)).slice(0, SHOWN.groups));
  const rows = groups.filter((group) => chosen.has(group));
  return lines(
    table(rows, [
      { title: "GROUP", cell: ({ name }) => name },
      {
        title: "TASKS",
        cell: ({ tasks, awaitsListsFrom }) => (awaitsListsFrom ? "?" : tasks),
        align: "right",
      },
      { title: "REQUEST", cell: ({ requested }) => describeSize(requested), overflow: "wrap" },
      {
        title: "STATE",
        cell: (group) => describeCounts(group.counts) + reusedSuffix(group),
        overflow: "wrap",
      },
    ]),
    more(groups.length - rows.length, "group"),
  );
}

export function taskTable(tasks: readonly TaskReport[], now: number): string {
  const rows = tasks.map((task) => ({ task, last: mainAttempt(task) }));
  return table(rows, [
    { title: "TASK", cell: ({ task }) => taskName(task) },
    { title: "ITEM", cell: ({ task }) => labelOf(task) },
    { title: "STATE", cell: ({ task }) => paintState(task.state), overflow: "keep" },
    { title: "ATTEMPTS", cell: ({ task }) => task.attempts.length },
    { title: "WHERE", cell: ({ task, last }) => (task.cached ? "reused" : last && placeOf(last)) },
    {
      title: "TIME",
      cell: ({ last }) => last?.startedAt && span(last.startedAt, last.endedAt, now),
      align: "right",
    },
    { title: "PEAK", cell: ({ last }) => (last?.peakMiB ? formatMiB(last.peakMiB) : ""), align: "right" },
  ]);
}

function whatDroverDid({ job, sample, complete, now }: ReportView): string | false {
  const sentences = [...jobDecisions(job.groups), ...(complete ? placements(sample) : [])];
  const eventful = sample.filter(
    ({ state, attempts, interventions }) =>
      state !== "failed" && (attempts.length > 1 || interventions?.length),
  );
  const shown = diverseSample(eventful, SHOWN.retriedTasks);
  const body = paragraphs(
    lines(
      ...sentences.slice(0, SHOWN.decisions).map((sentence) => wrap(sentence, "  - ")),
      more(sentences.length - SHOWN.decisions, "such line", "  "),
    ),
    lines(
      ...shown.map((task) => renderAttempts(task, { now })),
      complete
        ? more(eventful.length - shown.length, "such task", "  ")
        : eventful.length > shown.length && paint("dim", "  … and more such tasks"),
    ),
  );
  return body !== "" && lines(heading("What Drover did"), body);
}

function failures({ job, failures, now }: ReportView): string | false {
  const shown = failures.map(({ task, lastLines }) =>
    lines(renderAttempts(task, { now }), renderOutput(lastLines)),
  );
  const notShown = (job.counts.failed ?? 0) - shown.length;
  return (
    shown.length > 0 &&
    lines(heading("What failed"), paragraphs(...shown, more(notShown, "failed task", "  ")))
  );
}

export function renderOutput(lastLines: string[]): string {
  return lines(
    ...lastLines.map((line) =>
      clip(`    ${paint("dim", "|")} ${oneLine(line.replaceAll("\t", "  "))}`, COLUMNS),
    ),
  );
}

function nextSteps({ job, failures, listed }: ReportView, flags: CommonFlags): string {
  const label = (purpose: string): string => paint("dim", `${purpose}:`.padEnd(17));
  const step = (purpose: string, verb: string, ...rest: string[]): string =>
    label(purpose) + commandLine(flags, verb, job.id, ...rest);
  const { counts, state } = job;
  const failed = failures.find(({ task }) =>
    task.attempts.some(({ cause }) => cause !== "launch-failed"),
  )?.task;
  const hasUnlisted = (counts.failed ?? 0) > failures.length && listed.length === 0;

  return lines(
    failed &&
      label("Read its output") + commandLineFor(flags, "logs", job.id, `${failed.group}:${failed.index}`),
    hasUnlisted && step(`List all ${count(counts.failed ?? 0)}`, "status", "--tasks", "failed"),
    (Boolean(counts.failed) || state === "cancelled") && step("Run them again", "retry"),
    job.onEnd?.state === "failed" && step("See its onEnd", "logs", ON_END_NAME),
    job.onEnd?.state === "running" && step("Stop its onEnd", "cancel", ON_END_NAME),
    job.held && step("Release it", "release"),
    (Boolean(counts.waiting) || job.onEnd?.state === "waiting") && step("Why they wait", "why"),
    !isFinal(state) && step("Follow it", "wait"),
    state === "succeeded" && step("Read the output", "logs"),
  );
}

/** Returns up to `most` tasks. It takes one task with each pattern of attempts before it takes a second with any. */
export function diverseSample(tasks: readonly TaskReport[], most: number): TaskReport[] {
  const seen = new Map<string, number>();
  const ranked = tasks.map((task) => {
    const kind = JSON.stringify([
      task.group,
      task.attempts.map(({ cause, cluster, exitCode }) => [cause, cluster, exitCode]),
    ]);
    const rank = seen.get(kind) ?? 0;
    seen.set(kind, rank + 1);
    return { task, rank };
  });
  const chosen = new Set(ranked.toSorted((a, b) => a.rank - b.rank).slice(0, most));
  return ranked.filter((entry) => chosen.has(entry)).map(({ task }) => task);
}

function more(amount: number, noun: string, indent = ""): string | false {
  return amount > 0 && paint("dim", `${indent}… and ${plural(amount, `more ${noun}`)}`);
}
