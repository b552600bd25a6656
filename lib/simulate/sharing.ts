import type { Config } from "../model/config.js";
import type { JobDemand, NodeLoad, RunningAttempt, WaitingAttempt } from "../model/load.js";
import { NOTHING } from "../model/resources.js";
import { classFor } from "../policy/dispatch/classes.js";
import { planDispatch } from "../policy/dispatch/plan.js";
import type { LoggedJob } from "./sharing-file.js";

export interface SharingResult {
  jobs: number;
  finished: number;
  /** Of the jobs that finished. A preempted job's waits are added up. */
  meanWaitSeconds: number;
  maxWaitSeconds: number;
  preemptions: number;
}

/** A job between its submission and its end. The policy is shown `demand` and the attempt, never `runtimeMs`. */
interface Active {
  demand: JobDemand;
  runtimeMs: number;
  waitedMs: number;
  attempt: WaitingAttempt;
  run?: RunningAttempt & { startedAt: number };
}

const MACHINE = "simulated";

/** Replays jobs, in order of submission, as one task each on a single node, through the dispatcher's own plan. */
export function simulateSharing(log: readonly LoggedJob[], cpus: number, config: Config): SharingResult {
  const arrivals = log.filter((job) => job.cpus <= cpus).reverse();
  const machine = new Machine(cpus, config);
  for (let wakeAt = Infinity; ; ) {
    const now = Math.min((arrivals.at(-1)?.submittedAt ?? Infinity) * 1000, machine.nextEnd(), wakeAt);
    if (now === Infinity) break;
    machine.finish(now);
    for (let job = arrivals.at(-1); job && job.submittedAt * 1000 <= now; job = arrivals.at(-1)) {
      machine.submit(job, now);
      arrivals.pop();
    }
    wakeAt = machine.dispatch(now);
  }

  const { waitsMs, preemptions } = machine;
  return {
    jobs: log.length,
    finished: waitsMs.length,
    meanWaitSeconds: waitsMs.reduce((sum, wait) => sum + wait, 0) / Math.max(1, waitsMs.length) / 1000,
    maxWaitSeconds: waitsMs.reduce((most, wait) => Math.max(most, wait), 0) / 1000,
    preemptions,
  };
}

class Machine {
  readonly waitsMs: number[] = [];
  preemptions = 0;
  private readonly active = new Map<string, Active>();
  private readonly node: NodeLoad;
  private submitted = 0;

  constructor(
    cpus: number,
    private readonly config: Config,
  ) {
    const capacity = { ...NOTHING, cpus };
    const place = { name: MACHINE, cluster: MACHINE, isPlatform: false, tags: [] };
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
      attempt: { ...task, size, clusters: [MACHINE], nodeTags: [], avoid: [], since: now },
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

  /** Carries out a plan, and returns when to make the next if nothing else happens. Victims exit at once. */
  dispatch(now: number): number {
    const { config, node } = this;
    const active = [...this.active.values()];
    const running = active.flatMap(({ run }) => run ?? []);
    const waiting = active.filter(({ run }) => !run).map(({ attempt }) => attempt);
    const free = running.reduce((left, { size }) => left - size.cpus, node.capacity.cpus);
    if (!config.preemption.enabled && waiting.every(({ size }) => size.cpus > free)) return Infinity;

    const jobs = active.map(({ demand }) => demand);
    const plan = planDispatch({ config, nodes: [{ ...node, running }], jobs, waiting }, now);
    for (const { attempt, size } of plan.bookings) {
      const { id, group, index, speculative, since } = attempt;
      this.change(id, (job) => {
        job.waitedMs += now - since;
        job.run = {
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
        job.run = undefined;
        job.attempt = { ...job.attempt, since: now, nominatedNode: undefined };
      });
      this.change(preemptedFor.id, (job) => {
        job.attempt = { ...job.attempt, nominatedNode: MACHINE };
      });
    }
    return plan.preemptions.length > 0 ? now : (plan.reconsiderAt ?? Infinity);
  }

  private change(id: string, edit: (job: Active) => void): void {
    const job = this.active.get(id);
    if (job) edit(job);
  }
}

function endOf({ run, runtimeMs }: Active): number {
  return run ? run.startedAt + runtimeMs : Infinity;
}
