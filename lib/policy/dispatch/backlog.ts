// A long queue is mostly made of similar jobs, of which only the first few can be served next. These rules keep
// those few "in view", which means that each cycle reads and plans them. The rest wait in backlogs, so that the
// cost of a cycle does not grow with their number.
import { getOrInsert, groupBy } from "../../model/collections.js";
import type { JobEntry, Waiter } from "../../model/inbox.js";
import { type GroupSpec, groupAt, type JobSpec, ON_END } from "../../model/job.js";
import type { Progress } from "../../model/progress.js";
import type { Resources, Size } from "../../model/resources.js";
import { neededCapabilities } from "../placement/capabilities.js";
import { byBlock } from "../progress/blocks.js";
import { hasTasksLeft, isOpen, isUnfinished } from "../progress/progress.js";
import { MAX_OPENED } from "./plan.js";

/**
 * Each kind of job keeps as many jobs waiting in view as it has being served, within these bounds. A freed slot
 * then never waits for a backlog to be read.
 */
const WAITING_JOBS = { min: 4, max: 64 };
const READY_GROUPS = { min: 16, max: MAX_OPENED };

/** Jobs that are held or wait for other jobs share this backlog. Only a notice brings one of them back into view. */
export const DEFERRED_BACKLOG = "deferred";

const shapes = new WeakMap<GroupSpec, string>();

/**
 * Groups have the same shape if they want the same nodes and licences, and about the same size: within a fifth in cpus
 * and memory, and within a factor of two in disk and time. So a small request never waits out of view behind a far
 * larger one.
 */
export function shapeOf(group: GroupSpec): string {
  return getOrInsert(shapes, group, () => {
    const { resources, placement, image, secrets, sizing } = group;
    const needs = [placement, neededCapabilities(group), image !== undefined, Object.values(secrets), sizing];
    return JSON.stringify([roundedSize(resources), ...needs, group.licenses]);
  });
}

export function roundedSize({ cpus, memoryMiB, gpus, diskMiB, timeSeconds = Infinity }: Size): string {
  const step = (amount: number, perDoubling: number): number => Math.ceil(Math.log2(amount) * perDoubling);
  return [step(cpus, 4), step(memoryMiB, 4), gpus, step(diskMiB, 1), step(timeSeconds, 1)].join();
}

/** The planner serves jobs of one kind in the order of their age, so they share a backlog. */
export function kindOfJob(spec: JobSpec, priority: number, groups: GroupSpec[]): string {
  return JSON.stringify([spec.user, spec.class.name, priority, [...new Set(groups.map(shapeOf))].sort()]);
}

/**
 * A node's capacity may lie between two sizes that are rounded alike, as 15 GiB lies between 14 and 16. This returns
 * the largest such capacity that is too small for the given size, for each resource that has one.
 */
export function nearMisses(size: Size, capacities: Resources[]): string[] {
  const rounded = roundedSize(size);
  return (["cpus", "memoryMiB", "diskMiB"] as const).flatMap((resource) => {
    const below = capacities.map((one) => one[resource]).filter((amount) => amount < size[resource]);
    const nearest = below.reduce((most, amount) => Math.max(most, amount), -1);
    return roundedSize({ ...size, [resource]: nearest }) === rounded ? [`${resource} ${nearest}`] : [];
  });
}

export interface JobInView {
  id: string;
  backlog: string;
  since: number;
  /**
   * A job is `served` if it has capacity or is promised some. Otherwise it is `idle` if no task of it is open, and
   * `waiting` if one is.
   */
  state: "served" | "waiting" | "idle";
}

export interface BacklogChange {
  backlog: string;
  add: JobInView[];
  /** This many of the backlog's oldest jobs come into view. */
  take: number;
}

/** Decides which idle jobs go to their backlogs, and how many come back. `backlogs` names the non-empty backlogs. */
export function planBacklogs(jobs: JobInView[], backlogs: Iterable<string>): BacklogChange[] {
  const inUse = new Set(backlogs);
  const byBacklog = groupBy(jobs, ({ backlog }) => backlog);
  return [...new Set([...inUse, ...byBacklog.keys()])].flatMap((backlog) => {
    if (backlog === DEFERRED_BACKLOG) return [{ backlog, add: byBacklog.get(backlog) ?? [], take: 0 }];
    const byState = groupBy(byBacklog.get(backlog) ?? [], ({ state }) => state);
    const count = (state: JobInView["state"]): number => byState.get(state)?.length ?? 0;
    const places = Math.max(0, clamp(count("served"), WAITING_JOBS) - count("waiting"));
    const idle = (byState.get("idle") ?? []).sort((a, b) => a.since - b.since || (a.id < b.id ? -1 : 1));
    // A newcomer goes behind the jobs that are in the backlog already.
    const change = inUse.has(backlog) ? { add: idle, take: places } : { add: idle.slice(places), take: 0 };
    return change.add.length + change.take > 0 ? [{ backlog, ...change }] : [];
  });
}

/** A job opens its tasks as soon as it comes into view, and this allows for their executions to be slow to start. */
const OPENED_WITHIN_MS = 120_000;

/**
 * Returns when a waiter's wait began. The tasks that a job opens as it leaves a backlog would have been opened when
 * it went in, so that time counts towards their age and towards `startWithin`.
 */
export function waitingSince({ since, first, excludedClusters }: Waiter, { backlogWait }: JobEntry): number {
  const isFirstWait = first && excludedClusters.length === 0;
  return backlogWait && isFirstWait && since <= backlogWait.until + OPENED_WITHIN_MS
    ? Math.min(since, backlogWait.from)
    : since;
}

const groupsByShape = new WeakMap<JobSpec, (progress: Progress) => GroupsByShape[]>();
const inView = new WeakMap<Progress, number[]>();

/** Holds the positions of the groups that have open tasks, and of the others that have ready ones. */
type GroupsByShape = Record<"open" | "ready", Map<string, number[]>>;

/** Returns the positions of the groups that have open tasks, and of the first of each shape that have ready ones. */
export function groupsInView(spec: JobSpec, progress: Progress): number[] {
  // After them all comes the job's `onEnd`.
  if (progress.onEnd && !hasTasksLeft(progress)) return isUnfinished(progress.onEnd.stage) ? [ON_END] : [];
  return getOrInsert(inView, progress, () => {
    const blocks = getOrInsert(groupsByShape, spec, () => sorterFor(spec))(progress);
    const opened = new Map<string, number>();
    const positions: number[] = [];
    for (const [shape, open] of blocks.flatMap(({ open }) => [...open])) {
      opened.set(shape, (opened.get(shape) ?? 0) + open.length);
      positions.push(...open);
    }
    const places = new Map<string, number>();
    for (const block of blocks) {
      for (const [shape, ready] of block.ready) {
        const left = places.get(shape) ?? clamp(opened.get(shape) ?? 0, READY_GROUPS);
        if (left > 0) positions.push(...ready.slice(0, left));
        places.set(shape, left - ready.length);
      }
    }
    return positions.sort((a, b) => a - b);
  });
}

function sorterFor(spec: JobSpec): (progress: Progress) => GroupsByShape[] {
  return byBlock((groups, first) => {
    const sorted: GroupsByShape = { open: new Map(), ready: new Map() };
    for (const [at, { stages }] of groups.entries()) {
      const hasReady = stages.some(([stage]) => stage === "ready");
      const byShape = stages.some(([stage]) => isOpen(stage)) ? sorted.open : hasReady && sorted.ready;
      if (byShape) getOrInsert(byShape, shapeOf(groupAt(spec, first + at)), () => []).push(first + at);
    }
    return sorted;
  });
}

function clamp(value: number, { min, max }: typeof WAITING_JOBS): number {
  return Math.min(Math.max(value, min), max);
}
