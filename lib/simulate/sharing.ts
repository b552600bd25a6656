import { getOrInsert } from "../model/collections.js";
import type { Config } from "../model/config.js";
import type { JobDemand, NodeLoad, RunningAttempt, WaitingAttempt } from "../model/load.js";
import { NOTHING } from "../model/resources.js";
import { type JobInView, planBacklogs, roundedSize } from "../policy/dispatch/backlog.js";
import { classFor } from "../policy/dispatch/classes.js";
import { planDispatch } from "../policy/dispatch/plan.js";
import type { LoggedJob } from "./sharing-file.js";

export interface SharingResult {
  jobs: number;
  finished: number;
  /** Both waits count only the jobs that finished. A preempted job's waits are added up. */
  meanWaitSeconds: number;
  maxWaitSeconds: number;
  preemptions: number;
}

/**
 * This is a job that has been submitted and has not ended. The policy sees `demand` and the attempt, never
 * `runtimeMs`.
 */
interface ActiveJob {
  demand: JobDemand;
  runtimeMs: number;
  waitedMs: number;
  backlog: string;
  /** It is true until the job's task is opened or the job is put in its backlog. */
  isNew: boolean;
  attempt: WaitingAttempt;
  booked?: RunningAttempt & { startedAt: number };
}

const NODE_NAME = "simulated";

/** Replays jobs in order of submission through the dispatcher's own planner. Each job is one task on a single node. */
export function simulateSharing(log: readonly LoggedJob[], cpus: number, config: Config): SharingResult {
  const arrivals = log.filter((job) => job.cpus <= cpus).reverse();
  const simulation = new Simulation(cpus, config);
  for (let wakeAt = Infinity; ; ) {
    const now = Math.min((arrivals.at(-1)?.submittedAt ?? Infinity) * 1000, simulation.nextEnd(), wakeAt);
    if (now === Infinity) break;
    simulation.finish(now);
    for (let job = arrivals.at(-1); job && job.submittedAt * 1000 <= now; job = arrivals.at(-1)) {
      simulation.submit(job, now);
      arrivals.pop();
    }
    wakeAt = simulation.dispatch(now);
  }

  const { waitsMs, preemptions } = simulation;
  return {
    jobs: log.length,
    finished: waitsMs.length,
    meanWaitSeconds: waitsMs.reduce((sum, wait) => sum + wait, 0) / Math.max(1, waitsMs.length) / 1000,
    maxWaitSeconds: waitsMs.reduce((most, wait) => Math.max(most, wait), 0) / 1000,
    preemptions,
  };
}

class Simulation {
  readonly waitsMs: number[] = [];
  preemptions = 0;
  private readonly active = new Map<string, ActiveJob>();
  private readonly backlogs = new Map<string, ActiveJob[]>();
  private readonly node: NodeLoad;
  private submitted = 0;

  constructor(
    cpus: number,
    private readonly config: Config,
  ) {
    const capacity = { ...NOTHING, cpus };
    const place = { name: NODE_NAME, cluster: NODE_NAME, isPlatform: false, tags: [] };
    this.node = { ...place, state: "up", capacity, largest: capacity, running: [] };
  }

  submit({ user, cpus, runtime, timeLimit }: LoggedJob, now: number): void {
    const id = String(this.submitted++).padStart(9, "0");
    const task = { id, job: id, group: 0, index: 0, speculative: false };
    const size = { ...NOTHING, cpus, timeSeconds: timeLimit };
    this.active.set(id, {
      demand: {
        id,
        user,
        class: classFor({ user, debug: false }, this.config),
        priority: 50,
        submittedAt: now,
        groups: [],
      },
      runtimeMs: runtime * 1000,
      waitedMs: 0,
      backlog: `${user} ${roundedSize(size)}`,
      isNew: true,
      attempt: { ...task, size, clusters: [NODE_NAME], nodeTags: [], avoid: [], since: now },
    });
  }

  nextEnd(): number {
    return [...this.active.values()].reduce((first, job) => Math.min(first, endOf(job)), Infinity);
  }

  finish(now: number): void {
    for (const [id, job] of this.active) {
      if (endOf(job) > now) continue;
      this.active.delete(id);
      this.waitsMs.push(job.waitedMs);
    }
  }

  /** Runs a cycle, and returns when to run the next if nothing else happens. */
  dispatch(now: number): number {
    const wakeAt = this.plan(now);
    return this.changeBacklogs() ? now : wakeAt;
  }

  /** Keeps as many like jobs in view as the dispatcher does. Returns whether any job came out of a backlog. */
  private changeBacklogs(): boolean {
    const inView = [...this.active].map(([id, { backlog, booked, isNew, demand }]): JobInView => {
      const state = booked ? "served" : isNew ? "idle" : "waiting";
      return { id, backlog, since: demand.submittedAt, state };
    });
    for (const job of this.active.values()) job.isNew = false;
    const changes = planBacklogs(inView, this.backlogs.keys());
    for (const { backlog, add, take } of changes) {
      const queued = getOrInsert(this.backlogs, backlog, () => []);
      for (const { id } of add) {
        this.change(id, (job) => queued.push(job));
        this.active.delete(id);
      }
      for (const job of queued.splice(0, take)) this.active.set(job.demand.id, job);
      if (queued.length === 0) this.backlogs.delete(backlog);
    }
    return changes.some(({ take }) => take > 0);
  }

  /** Makes a plan and carries it out, and returns when time alone will change it. Victims exit at once. */
  private plan(now: number): number {
    const { config, node } = this;
    const active = [...this.active.values()];
    const running = active.flatMap(({ booked }) => booked ?? []);
    const waiting = active.filter(({ booked }) => !booked).map(({ attempt }) => attempt);
    const free = running.reduce((left, { size }) => left - size.cpus, node.capacity.cpus);
    if (!config.preemption.enabled && waiting.every(({ size }) => size.cpus > free)) return Infinity;

    const jobs = active.map(({ demand }) => demand);
    const plan = planDispatch({ config, nodes: [{ ...node, running }], jobs, waiting }, now);
    for (const { attempt, size } of plan.bookings) {
      const { id, group, index, speculative, since } = attempt;
      this.change(id, (job) => {
        job.waitedMs += now - since;
        job.booked = {
          id,
          job: id,
          group,
          index,
          size,
          speculative,
          bookedAt: now,
          startedAt: now,
          stopping: false,
        };
      });
    }
    for (const { victim, preemptedFor } of plan.preemptions) {
      this.preemptions++;
      this.change(victim.id, (job) => {
        job.booked = undefined;
        job.attempt = { ...job.attempt, since: now, nominatedNode: undefined };
      });
      this.change(preemptedFor.id, (job) => {
        job.attempt = { ...job.attempt, nominatedNode: NODE_NAME };
      });
    }
    return plan.preemptions.length > 0 ? now : (plan.reconsiderAt ?? Infinity);
  }

  private change(id: string, edit: (job: ActiveJob) => void): void {
    const job = this.active.get(id);
    if (job) edit(job);
  }
}

function endOf({ booked, runtimeMs }: ActiveJob): number {
  return booked ? booked.startedAt + runtimeMs : Infinity;
}
