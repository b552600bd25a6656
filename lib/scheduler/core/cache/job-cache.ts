import pMap from "p-map";
import { getOrInsert, groupBy } from "../../../model/collections.js";
import { orUnreadable, type UnreadableJobError } from "../../../model/errors.js";
import type { JobRef } from "../../../model/execution.js";
import type { JobEntry } from "../../../model/inbox.js";
import type { JobSpec } from "../../../model/job.js";
import type { Job } from "../../../model/stored-job.js";
import type { Versioned } from "../../../store/documents.js";
import type { Services } from "../services.js";

export interface CachedJob {
  entries: JobEntry[];
  /** It is absent while a submission has written only its entry, and if it cannot be read. */
  stored?: Versioned<Job>;
  spec?: JobSpec;
  /** Says why the job is isolated, if it is. */
  fault?: string;
  fromBacklog?: string;
}

/** Holds the jobs that are in view, by id. A job without an entry is over, and is not held. */
export class JobCache {
  readonly jobs = new Map<string, CachedJob>();
  /** For each job that is to be read, these are the rounds that may have entries. */
  private readonly stale = new Map<string, Set<number>>();
  private readonly fromBacklog = new Map<string, string>();

  /** The dispatcher decides which jobs are isolated. Every other reader also goes by what it has recorded. */
  constructor(
    private readonly services: Services,
    private readonly isDispatcher: boolean,
  ) {}

  invalidate({ job, round }: Pick<JobRef, "job"> & Partial<JobRef>, fromBacklog?: string): void {
    const rounds = getOrInsert(this.stale, job, () => new Set());
    if (round !== undefined) rounds.add(round);
    if (fromBacklog) this.fromBacklog.set(job, fromBacklog);
  }

  /** Reads the stale jobs again, and returns how many there were. */
  async refresh(): Promise<number> {
    const { jobs, jobEntries } = this.services.store;
    const ids = [...this.stale.keys()];
    if (ids.length === 0) return 0;
    const found = await jobs.getMany(ids);
    const refs = ids.flatMap((job) => {
      const stored = found.get(job);
      const known = this.jobs.get(job)?.entries.map(({ round }) => round) ?? [];
      const current = stored instanceof Error ? 0 : (stored?.value.round ?? 0);
      return [...(this.stale.get(job) ?? []), ...known, current].map((round) => ({ job, round }));
    });
    const entries = groupBy(await jobEntries.getMany(refs), ({ job }) => job);
    const load = async (id: string): Promise<void> => {
      // A job is stored before it is started, so one that has started since the first read is there by now.
      const isNew = !found.has(id) && hasStarted(entries.get(id) ?? []);
      const stored = (isNew ? await jobs.getMany([id]) : found).get(id);
      const own = stored instanceof Error ? await jobEntries.ofJob(id) : (entries.get(id) ?? []);
      if (own.length === 0) this.jobs.delete(id);
      else
        this.jobs.set(id, { ...(await this.complete(stored, own)), fromBacklog: this.fromBacklog.get(id) });
      this.stale.delete(id);
      this.fromBacklog.delete(id);
    };
    await pMap(ids, load, { concurrency: 25, stopOnError: false });
    return ids.length;
  }

  private async complete(
    stored: Versioned<Job> | UnreadableJobError | undefined,
    entries: JobEntry[],
  ): Promise<CachedJob> {
    if (stored instanceof Error) return { entries, fault: stored.reason };
    if (!stored) return { entries, fault: hasStarted(entries) ? "it is not in the table" : undefined };
    const spec = await orUnreadable(this.services.store.jobs.currentSpec(stored.value));
    if (spec instanceof Error) return { entries, stored, fault: spec.reason };
    const suspect = entries.find(({ unreadableTask }) => unreadableTask)?.unreadableTask;
    const task = suspect && (await orUnreadable(this.services.store.tasks.get(suspect)));
    if (task instanceof Error) return { entries, stored, spec, fault: task.reason };
    const marked = entries.find(({ cancelled, isolated }) => cancelled || (isolated && !this.isDispatcher));
    return { entries, stored, spec, fault: marked && (marked.isolated ?? "it could not be read") };
  }
}

function hasStarted(entries: JobEntry[]): boolean {
  return entries.some(({ token, orphaned }) => token || orphaned);
}
