import { getOrInsert } from "../../model/collections.js";
import type { GroupDemand, JobDemand, Snapshot, WaitingAttempt } from "../../model/load.js";
import type { Size } from "../../model/resources.js";

/** Counts a group's tasks by their state. A plan updates the counts as it makes decisions. */
export interface GroupState {
  job: JobDemand;
  demand: GroupDemand;
  /** Counts the attempts that hold capacity, including speculative copies. */
  running: number;
  /** Counts the attempts for which the plan keeps capacity. */
  promised: number;
  /** Counts the open tasks that have no attempt waiting or running, because they are being sized or settled. */
  preparing: number;
}

/** A request asks for capacity, either for one waiting attempt or for a group's tasks that will be waiting later. */
export interface ResourceRequest {
  job: JobDemand;
  group: GroupState;
  kind: "waiting" | "preparing" | "ready";
  /** Only a `waiting` request has an attempt, and so only it can be booked. */
  attempt?: WaitingAttempt;
  tasks: number;
  size: Size;
  clusters: readonly string[];
  nodeTags: readonly string[];
  since: number;
}

export interface Demand {
  jobs: Map<string, JobDemand>;
  /** The groups are indexed by job id, and then by position. */
  groups: Map<string, Map<number, GroupState>>;
  /** One job's requests are served in this order. */
  requests: ResourceRequest[];
}

export interface GroupCap {
  code: "max-running" | "initialization-cap";
  limit: number;
}

/** Returns the most attempts that a group may run at once. With doubling, each success allows one more. */
export function capOf({ job, demand }: GroupState): GroupCap {
  const { initializationCap, expandByDoubling } = job.class;
  const { succeeded, maxRunning = Infinity } = demand;
  const initial = succeeded === 0 && initializationCap ? initializationCap : Infinity;
  const limit = expandByDoubling ? (initializationCap || 1) + succeeded : initial;
  return limit < maxRunning
    ? { code: "initialization-cap", limit }
    : { code: "max-running", limit: maxRunning };
}

/** Turns the snapshot's waiting attempts, preparing tasks and ready tasks into requests, in that order. */
export function gatherDemand(snapshot: Snapshot, now: number): Demand {
  const jobs = new Map(snapshot.jobs.map((job) => [job.id, job]));
  const groups = new Map(
    snapshot.jobs.map((job) => [
      job.id,
      new Map(job.groups.map((one) => [one.group, initialState(job, one)])),
    ]),
  );

  // A task and its copy are one open task, so tasks are counted by index.
  const seen = new Map<GroupState, Set<number>>();
  const markSeen = (group: GroupState, index: number): void => {
    const tasks = getOrInsert(seen, group, () => new Set<number>()).add(index);
    group.preparing = Math.max(0, group.demand.open - tasks.size);
  };
  for (const node of snapshot.nodes) {
    for (const { job, group: position, index } of node.running) {
      const group = groups.get(job)?.get(position);
      if (!group) continue;
      group.running++;
      markSeen(group, index);
    }
  }

  const requests: ResourceRequest[] = [];
  for (const attempt of snapshot.waiting.toSorted((a, b) => a.since - b.since || a.index - b.index)) {
    const job = jobs.get(attempt.job);
    if (!job) continue;
    const { size, clusters, nodeTags, since } = attempt;
    const group =
      groups.get(job.id)?.get(attempt.group) ??
      initialState(job, { group: attempt.group, ready: 0, open: 0, succeeded: 0, size, clusters, nodeTags });
    markSeen(group, attempt.index);
    requests.push({ job, group, kind: "waiting", attempt, tasks: 1, size, clusters, nodeTags, since });
  }

  const allGroups = [...groups.values()].flatMap((ofJob) => [...ofJob.values()]);
  for (const kind of ["preparing", "ready"] as const) {
    for (const group of allGroups) {
      const { size, clusters, nodeTags, ready } = group.demand;
      const tasks = kind === "ready" ? ready : group.preparing;
      if (tasks > 0)
        requests.push({ job: group.job, group, kind, tasks, size, clusters, nodeTags, since: now });
    }
  }
  return { jobs, groups, requests };
}

export function initialState(job: JobDemand, demand: GroupDemand): GroupState {
  return { job, demand, running: 0, promised: 0, preparing: demand.open };
}
