import { isAttemptOf } from "../../model/execution.js";
import { groupAt, type JobSpec } from "../../model/job.js";
import type { Booking } from "../../model/ledger.js";
import { hasAttempt } from "../../model/ledger.js";
import type { Progress } from "../../model/progress.js";
import type { Counts, GroupReport, JobSummary } from "../../model/report.js";
import type { Job } from "../../model/stored-job.js";
import { plural } from "../../model/units.js";
import { countByGroup, sumCounts } from "../../policy/progress/counts.js";
import { completionOf, progressAt } from "../../policy/progress/progress.js";
import { MIB_SECONDS_PER_GIB_HOUR } from "../../policy/retry/settlement.js";
import { assessGroup, stragglerView } from "../../policy/stragglers/stragglers.js";
import type { Services } from "../core/services.js";
import type { Operation } from "./caller.js";
import { findJob, isoTime } from "./lookup.js";

export const jobs: Operation<"jobs"> = async (services, { user, state, limit, after }) => {
  const page = await services.store.jobs.newestFirst(limit, after);
  const bookings = await bookingsOf(services, page.jobs);
  const summaries = page.jobs.map((job) => summaryOf(job, countByGroup(job.progress, bookings(job))));
  const isWanted = (job: JobSummary): boolean =>
    (user ?? job.user) === job.user && (state ?? job.state) === job.state;
  return { jobs: summaries.filter(isWanted), next: page.next };
};

export const job: Operation<"job"> = async (services, request) => {
  const job = await findJob(services, request.job);
  const [{ spec, warnings }, bookings] = await Promise.all([
    services.store.jobs.admitted(job.id),
    bookingsOf(services, [job]),
  ]);
  const counts = countByGroup(job.progress, bookings(job));
  const groups = counts.map((own, position) => groupReport(spec, job.progress, position, own));
  return { ...summaryOf(job, counts), groups, warnings: [...warnings, ...taskWarnings(spec, job.progress)] };
};

function taskWarnings(spec: JobSpec, { warned }: Progress): string[] {
  if (!warned) return [];
  const others = warned.tasks > 1 ? ` (${plural(warned.tasks - 1, "other task")} also gave a warning)` : "";
  return [`task ${groupAt(spec, warned.group).name}:${warned.index}: ${warned.warning}${others}`];
}

/** Reads the ledgers only if one of the jobs can have anything running. */
export async function bookingsOf({ store }: Services, jobs: Job[]): Promise<(job: Job) => Booking[]> {
  const ledgers = jobs.some(({ ended }) => !ended) ? await store.ledgers.all() : [];
  const launched = ledgers.flatMap(({ bookings }) => bookings).filter(hasAttempt);
  return (job) => launched.filter(({ id }) => isAttemptOf(job.id, id));
}

export function summaryOf(job: Job, byGroup: Counts[]): JobSummary {
  const { id, name, user, executionArn, ended, progress } = job;
  const counts = sumCounts(byGroup);
  const begun = counts.running !== undefined || progress.groups.some(({ causes }) => causes);
  // A job that was cancelled before any task opened has nothing to stop, so it shows as cancelled at once.
  const unbegun = !begun && completionOf(progress)?.state === "cancelled" ? "cancelled" : "waiting";
  return {
    id,
    name,
    user,
    class: job.class,
    state: ended?.state ?? (begun ? "running" : unbegun),
    reason: ended?.reason,
    executionArn,
    submittedAt: isoTime(job.submittedAt),
    endedAt: isoTime(ended?.at),
    counts,
  };
}

function groupReport(spec: JobSpec, progress: Progress, position: number, counts: Counts): GroupReport {
  const { name, tasks, dependsOn, resources, sizing } = groupAt(spec, position);
  const { causes = {}, memory = [0, 0, 0] } = progressAt(progress, position);
  const [requestedGiBHours = 0, allocatedGiBHours = 0, usedGiBHours = 0] = memory.map(
    (amount) => amount / MIB_SECONDS_PER_GIB_HOUR,
  );
  const view = stragglerView(spec, progress, position);
  return {
    name,
    tasks,
    counts,
    dependsOn: dependsOn.map(({ group }) => groupAt(spec, group).name),
    requested: resources,
    sizing,
    causes,
    memory: { requestedGiBHours, allocatedGiBHours, usedGiBHours },
    stragglers: view && { action: view.rule.action, ...assessGroup(view) },
  };
}
