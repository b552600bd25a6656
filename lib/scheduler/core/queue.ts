import { getOrInsert } from "../../model/collections.js";
import { attemptId, isSpeculative, parseAttemptId, taskId } from "../../model/execution.js";
import type { Waiter } from "../../model/inbox.js";
import type { GroupSpec } from "../../model/job.js";
import type { GroupDemand, JobDemand, Snapshot, WaitingAttempt } from "../../model/load.js";
import { OPEN_STAGES } from "../../model/progress.js";
import type { Size } from "../../model/resources.js";
import type { Sizing, Withdrawal } from "../../model/steps.js";
import { classOf } from "../../policy/dispatch/classes.js";
import { NOT_NEEDED, reasonToCancel, reasonToPlaceAgain } from "../../policy/dispatch/withdrawal.js";
import { requiredTags } from "../../policy/placement/capabilities.js";
import { findCandidates, placementInputOf } from "../../policy/placement/criteria.js";
import { groupInRound, roundOf } from "../../policy/progress/progress.js";
import { countOf, indexesOf } from "../../policy/progress/run-lengths.js";
import { retriesExits } from "../../policy/retry/retry.js";
import { sizeAttempt, sizingInputOf } from "../../policy/sizing/sizing.js";
import type { Services } from "./services.js";
import type { ActiveJob, SchedulerState } from "./state.js";

/** The scheduler's state in the form that the planner takes, without the waiters that should leave the queue. */
export interface Queue {
  snapshot: Snapshot;
  /** These two are indexed by attempt id. */
  withdrawals: Map<string, Withdrawal>;
  sizings: Map<string, Sizing>;
}

/** Remembers what is the same for many tasks of a group, so that a cycle works it out once. */
class GroupCache {
  private readonly sizings = new Map<string, Promise<Sizing>>();
  private readonly candidates = new Map<string, string[]>();

  constructor(
    private readonly services: Services,
    private readonly state: SchedulerState,
  ) {}

  /** Sizes a first attempt by the newest history. */
  firstSizing({ stored, spec, progress }: ActiveJob, position: number, round: number): Promise<Sizing> {
    return getOrInsert(this.sizings, `${stored.id} ${position} ${round}`, async () => {
      const group = groupInRound(spec, progress, position, round);
      const history = await this.services.store.sizeHistories.get(spec, group);
      const { size, reason, belowRequest } = sizeAttempt(
        sizingInputOf({ spec, group, fleet: this.state.fleet }, [], history),
      );
      return { size, reason, belowRequest };
    });
  }

  clustersFor(
    { stored, spec }: ActiveJob,
    group: GroupSpec,
    size: Size,
    excludedClusters: string[],
  ): string[] {
    const { config, nodes } = this.state.fleet;
    return getOrInsert(this.candidates, JSON.stringify([stored.id, group.name, size, excludedClusters]), () =>
      findCandidates(
        { ...placementInputOf(spec, group, config), size, excludedClusters },
        config,
        nodes,
      ).clusters.map(({ name }) => name),
    );
  }
}

type Verdict =
  { kind: "wait"; attempt: WaitingAttempt; sizing: Sizing } | { kind: "withdraw"; withdrawal: Withdrawal };

export async function readQueue(services: Services, state: SchedulerState): Promise<Queue> {
  const cache = new GroupCache(services, state);
  const running = new Set(
    [...state.bookings.values()]
      .filter(({ stop }) => !stop)
      .map(({ id, number }) => `${taskId(parseAttemptId(id))} ${number}`),
  );
  const unbooked = [...state.waiters].filter(([id]) => !state.bookings.has(id));
  const verdicts = await Promise.all(
    unbooked.map(async ([id, [waiter]]) => [id, await review(state, cache, running, waiter)] as const),
  );
  const jobs = await Promise.all([...state.jobs.values()].map((job) => demandOf(state, cache, job)));

  const { config, nodes } = state.fleet;
  const queue: Queue = {
    snapshot: { config, nodes, jobs, waiting: [] },
    withdrawals: new Map(),
    sizings: new Map(),
  };
  for (const [id, verdict] of verdicts) {
    if (verdict.kind === "withdraw") queue.withdrawals.set(id, verdict.withdrawal);
    else {
      queue.snapshot.waiting.push(verdict.attempt);
      queue.sizings.set(id, verdict.sizing);
    }
  }
  return queue;
}

/** `running` holds the task id and number of each attempt that is booked and not being stopped. */
async function review(
  { jobs, fleet, now }: SchedulerState,
  cache: GroupCache,
  running: ReadonlySet<string>,
  waiter: Waiter,
): Promise<Verdict> {
  const job = jobs.get(waiter.job);
  if (!job) return { kind: "withdraw", withdrawal: NOT_NEEDED };
  const cancelled = reasonToCancel(waiter, job.progress, (number) =>
    running.has(`${taskId(waiter)} ${number}`),
  );
  if (cancelled) return { kind: "withdraw", withdrawal: cancelled };

  const group = groupInRound(job.spec, job.progress, waiter.group, waiter.round);
  const { placement } = group;
  const relearn = waiter.first && group.sizing === "learned";
  const sizing = relearn ? await cache.firstSizing(job, waiter.group, waiter.round) : waiter.sizing;
  const candidates = (excluded: string[]): string[] =>
    cache.clustersFor(job, group, sizing.size, [...waiter.excludedClusters, ...excluded]);
  const moved = reasonToPlaceAgain(waiter, {
    now,
    configVersion: fleet.configVersion,
    placement,
    candidates,
  });
  if (moved) return { kind: "withdraw", withdrawal: moved };

  const { index, avoid, since, nominatedNode } = waiter;
  const attempt = {
    id: attemptId(waiter),
    job: waiter.job,
    group: waiter.group,
    index,
    size: sizing.size,
    clusters: waiter.clusters.filter((cluster) => candidates([]).includes(cluster)),
    nodeTags: requiredTags(group),
    avoid,
    mayProbe: waiter.first && retriesExits(group.retry),
    speculative: isSpeculative(waiter),
    since,
    nominatedNode,
  };
  return { kind: "wait", attempt, sizing };
}

async function demandOf(state: SchedulerState, cache: GroupCache, job: ActiveJob): Promise<JobDemand> {
  const { stored, spec, progress, started } = job;
  const backingOff = state.inbox.backoffs.filter(
    (backoff) => backoff.job === stored.id && backoff.until > state.now,
  );
  const active = [...progress.groups.entries()].filter(
    ([, { stages }]) => countOf(stages, "ready", ...OPEN_STAGES) > 0,
  );
  const groups = active.map(async ([position, { stages }]): Promise<GroupDemand> => {
    const [index = 0] = indexesOf(stages, "ready");
    const round = roundOf(progress, { group: position, index });
    const group = groupInRound(spec, progress, position, round);
    const { size } = await cache.firstSizing(job, position, round);
    return {
      group: position,
      ready: started ? countOf(stages, "ready") : 0,
      open: Math.max(
        0,
        countOf(stages, ...OPEN_STAGES) - backingOff.filter((backoff) => backoff.group === position).length,
      ),
      succeeded: countOf(stages, "succeeded"),
      size,
      clusters: cache.clustersFor(job, group, size, []),
      nodeTags: requiredTags(group),
      maxRunning: group.maxRunning,
    };
  });
  const { id, user, submittedAt } = stored;
  return {
    id,
    user,
    class: classOf(spec, state.fleet.config),
    priority: spec.priority,
    submittedAt,
    groups: await Promise.all(groups),
  };
}
