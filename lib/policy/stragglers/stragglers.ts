import type { JobSpec, StragglerRule } from "../../model/job.js";
import { groupAt } from "../../model/job.js";
import type { Progress } from "../../model/progress.js";
import { UNSUCCESSFUL_STAGES } from "../../model/progress.js";
import type { GroupRuntimes } from "../../model/runtimes.js";
import { progressAt } from "../progress/progress.js";
import { countOf } from "../progress/run-lengths.js";
import { reasonToStop } from "./interventions.js";
import { type Baseline, baselineAt } from "./runtimes.js";

export interface GroupView {
  rule: StragglerRule;
  tasks: number;
  /** This many tasks will give no run time, because they are reused, failed, cancelled, upstream-failed or skipped. */
  unsuccessful: number;
  runtimes: GroupRuntimes | undefined;
}

export interface RunningView {
  id: string;
  /** The time counts from the attempt's start on its node, and leaves out its wait in the queue. */
  runtimeMs: number;
  work?: number;
  speculative: boolean;
  /** A copy of it has been asked for, or it is being stopped. */
  handled: boolean;
}

export interface Straggler<Running> {
  attempt: Running;
  action: StragglerRule["action"];
  baselineMs: number;
  thresholdMs: number;
}

export interface Assessment {
  /** It is absent until enough tasks have succeeded. */
  baselineMs?: number;
  /** This is the threshold for a task with no more than the usual amount of work. */
  thresholdMs?: number;
  /** This counts the interventions on tasks that have finished. */
  interventions: number;
  stopped?: string;
}

const TASKS_PER_COPY = 10;

export function assessGroup(view: GroupView): Assessment {
  const baseline = baselineOf(view);
  const outcomes = view.runtimes?.outcomes ?? {};
  const stopped = reasonToStop(outcomes, view.tasks);
  return {
    ...(baseline && { baselineMs: baseline.runtimeMs, thresholdMs: thresholdFor(view.rule, baseline) }),
    interventions: Object.values(outcomes).reduce((sum, count) => sum + count, 0),
    ...(stopped && { stopped }),
  };
}

/** Returns the running attempts of one group to act on now. The one furthest past its threshold comes first. */
export function findStragglers<Running extends RunningView>(
  view: GroupView,
  running: Running[],
): Straggler<Running>[] {
  const { rule, tasks, runtimes } = view;
  const baseline = baselineOf(view);
  if (!baseline || reasonToStop(runtimes?.outcomes ?? {}, tasks)) return [];
  return running
    .filter(({ speculative, handled }) => !speculative && !handled)
    .map((attempt) => ({
      attempt,
      action: rule.action,
      baselineMs: baseline.runtimeMs,
      thresholdMs: thresholdFor(rule, baseline, attempt.work),
    }))
    .filter((candidate) => overrun(candidate) > 0)
    .sort((a, b) => overrun(b) - overrun(a))
    .slice(0, interventionsAllowed(view, running));
}

/**
 * As in the Cook scheduler, the rank is taken in the whole group, and not among the finished tasks. Otherwise the
 * few fastest tasks would set the baseline.
 */
function baselineOf({ rule, tasks, unsuccessful, runtimes }: GroupView): Baseline | undefined {
  const rank = Math.floor(asDecimal(Math.max(0, tasks - unsuccessful - 1) * rule.quantile));
  return runtimes && baselineAt(runtimes, rank);
}

function thresholdFor(rule: StragglerRule, baseline: Baseline, work?: number): number {
  const weight = work && baseline.work ? Math.max(1, work / baseline.work) : 1;
  const thresholdMs = Math.max(baseline.runtimeMs * rule.multiplier * weight, rule.minRuntimeSeconds * 1000);
  return asDecimal(thresholdMs);
}

function overrun({ attempt, thresholdMs }: Straggler<RunningView>): number {
  return attempt.runtimeMs - thresholdMs;
}

function interventionsAllowed({ rule, tasks }: GroupView, running: RunningView[]): number {
  if (rule.action === "restart") return running.length;
  // A copy that is still waiting is seen only as a mark on its original. A copy that outlived its original is seen
  // only as itself. So both are counted, and the larger count is used.
  const asked = running.filter(({ handled, speculative }) => handled && !speculative).length;
  const started = running.filter(({ speculative }) => speculative).length;
  const cap = Math.max(1, Math.floor(tasks / TASKS_PER_COPY));
  return Math.max(0, cap - Math.max(asked, started));
}

/** Undoes the binary rounding in a product of decimals, by which 100 × 0.29 is 28.999999999999996. */
function asDecimal(product: number): number {
  return Number(product.toPrecision(15));
}

export function stragglerView(spec: JobSpec, progress: Progress, position: number): GroupView | undefined {
  const { stragglers: rule, tasks } = groupAt(spec, position);
  const { stages, runtimes } = progressAt(progress, position);
  return rule && { rule, tasks, unsuccessful: countOf(stages, "reused", ...UNSUCCESSFUL_STAGES), runtimes };
}
