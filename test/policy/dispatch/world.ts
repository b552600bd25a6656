import type { Config, SchedulingClass } from "../../../lib/model/config.js";
import type { GroupDemand, JobDemand, NodeLoad, Snapshot, WaitingAttempt } from "../../../lib/model/load.js";
import type { Size } from "../../../lib/model/resources.js";
import { tasksToOpen } from "../../../lib/policy/dispatch/opening.js";
import { planDispatch } from "../../../lib/policy/dispatch/plan.js";
import { whyWaiting } from "../../../lib/policy/dispatch/reasons.js";
import { aClass, aConfig, aNode, aSize } from "../../support/builders.js";

export const SECOND = 1000;
export const fixed = aClass({ name: "fixed", policy: "FIXED_SHARE", tier: 5 });
export const reserve = aClass({ name: "reserve", policy: "RESERVE", tier: 1 });
export const preempting = (minRuntimeSeconds = 0) => ({ preemption: { enabled: true, minRuntimeSeconds } });

export function node(name: string, cpus: number, overrides: Partial<NodeLoad> = {}) {
  return aNode({ name, capacity: { cpus, memoryMiB: cpus * 2048, gpus: 0, diskMiB: 0 }, ...overrides });
}

interface Work
  extends Partial<Size>,
    Partial<Pick<GroupDemand, "clusters" | "nodeTags" | "maxRunning" | "licenses">> {
  user?: string;
  class?: SchedulingClass;
  priority?: number;
  /** How long each task really runs; for ever, if left out. */
  seconds?: number;
}

/** A scheduler in miniature: it carries plans out on a snapshot, on a clock that the test moves. */
export class World implements Snapshot {
  config: Config;
  jobs: JobDemand[] = [];
  waiting: WaitingAttempt[] = [];
  now = 1_000_000;
  preemptions = 0;
  private readonly runtimes = new Map<GroupDemand, number>();
  private attempts = 0;

  constructor(
    public nodes: NodeLoad[] = [node("n1", 8)],
    config: Partial<Config> = {},
  ) {
    this.config = aConfig(config);
  }

  /** Adds a group of ready tasks. A job's user is named like the job, unless given. */
  submit(id: string, tasks: number, work: Work = {}) {
    const { user = id, class: rules = aClass(), priority = 50, seconds = Infinity, ...rest } = work;
    const { clusters = ["local"], nodeTags = [], maxRunning, licenses, ...size } = rest;
    let job = this.jobs.find((one) => one.id === id);
    if (!job) {
      job = { id, user, class: rules, priority, submittedAt: this.now + this.jobs.length, groups: [] };
      this.jobs.push(job);
    }
    const counts = { group: job.groups.length, ready: tasks, open: 0, succeeded: 0 };
    const group = { ...counts, size: aSize(size), clusters, nodeTags, maxRunning, licenses };
    job.groups.push(group);
    this.runtimes.set(group, seconds * SECOND);
    return group;
  }

  /** Adds a group whose tasks are all waiting already. */
  queue(id: string, tasks: number, work: Work = {}, attempt: Partial<WaitingAttempt> = {}) {
    const { group } = this.submit(id, tasks, work);
    return Array.from({ length: tasks }, () => this.open(id, group, attempt));
  }

  /** Adds a group whose tasks have been running on a node for the given numbers of seconds. */
  occupy(on: string, id: string, ages: number[], work: Work = {}, attempt: Partial<WaitingAttempt> = {}) {
    return this.queue(id, ages.length, work, attempt).map((one, at) =>
      this.start(one, this.nodes.find(({ name }) => name === on)!, one.size, this.now - ages[at]! * SECOND),
    );
  }

  plan(lostBookings?: Map<string, number>) {
    return planDispatch(this, this.now, lostBookings);
  }

  /** The nodes that a plan books, in order. */
  booked() {
    return this.plan().bookings.map(({ node }) => node.name);
  }

  why({ id }: WaitingAttempt) {
    return whyWaiting(this, this.plan()).get(id);
  }

  /** Carries out one plan. Its victims exit only after the next. */
  step() {
    const plan = this.plan();
    const openings = tasksToOpen(this, plan);
    const exiting = this.running().filter(({ stopping }) => stopping);
    for (const { attempt, node, size } of plan.bookings) this.start(attempt, node, size, this.now);
    for (const { victim, node, preemptedFor } of plan.preemptions) {
      Object.assign(victim, { stopping: true, preemptedFor: preemptedFor.id });
      preemptedFor.nominatedNode = node.name;
      this.preemptions++;
    }
    for (const { id, job, group, index } of exiting) {
      this.release(id);
      this.wait(job, group, { index });
    }
    for (const { job, group, count } of openings) for (let n = 0; n < count; n++) this.open(job, group);
    return plan.bookings.length + plan.preemptions.length + openings.length + exiting.length > 0;
  }

  /** Steps until a plan does nothing, and says whether one did. */
  settle(check = () => {}) {
    for (let steps = 0; steps < 300; steps++) {
      const changed = this.step();
      check();
      if (!changed) return true;
    }
    return false;
  }

  /** Moves the clock in tenths of a second, ending tasks as they fall due. */
  run(seconds: number, check = () => {}) {
    for (let tenths = 0; tenths < seconds * 10; tenths++) {
      this.settle(check);
      this.now += SECOND / 10;
      for (const attempt of this.running()) {
        if (attempt.startedAt! + this.runtimes.get(this.groupOf(attempt))! <= this.now)
          this.succeed(attempt.id);
      }
    }
  }

  succeed(id: string) {
    const group = this.groupOf(this.running().find((attempt) => attempt.id === id)!);
    this.release(id);
    group.open--;
    group.succeeded++;
  }

  running() {
    return this.nodes.flatMap(({ running }) => running);
  }

  /** How many attempts each job runs, in order of submission. */
  split() {
    return this.jobs.map(({ id }) => this.running().filter(({ job }) => job === id).length);
  }

  private groupOf({ job, group }: { job: string; group: number }) {
    return this.jobs.find(({ id }) => id === job)!.groups[group]!;
  }

  private open(job: string, group: number, overrides: Partial<WaitingAttempt> = {}) {
    const demand = this.groupOf({ job, group });
    demand.ready--;
    demand.open++;
    return this.wait(job, group, overrides);
  }

  private wait(job: string, group: number, overrides: Partial<WaitingAttempt>) {
    const { size, clusters, nodeTags } = this.groupOf({ job, group });
    const index = this.attempts++;
    const task = { id: `a${index}`, job, group, index, size, clusters, nodeTags };
    const attempt: WaitingAttempt = { ...task, avoid: [], speculative: false, since: this.now, ...overrides };
    this.waiting.push(attempt);
    return attempt;
  }

  private start(attempt: WaitingAttempt, on: NodeLoad, size: Size, at: number) {
    const { id, job, group, index, speculative } = attempt;
    const running = {
      id,
      job,
      group,
      index,
      size,
      licenses: this.groupOf(attempt).licenses,
      speculative,
      bookedAt: at,
      startedAt: at,
      stopping: false,
    };
    this.waiting = this.waiting.filter((one) => one !== attempt);
    on.running.push(running);
    return running;
  }

  private release(id: string) {
    for (const one of this.nodes) one.running = one.running.filter((attempt) => attempt.id !== id);
  }
}
