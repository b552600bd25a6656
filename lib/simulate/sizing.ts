import type { EndedAttempt } from "../model/attempt.js";
import type { GroupSpec } from "../model/job.js";
import type { SizeHistory } from "../model/size-history.js";
import { simulatedAttempt } from "../policy/retry/ladder.js";
import { decideRetry } from "../policy/retry/retry.js";
import { learn, memoryTime } from "../policy/sizing/learning.js";
import { type SizingInput, sizeAttempt } from "../policy/sizing/sizing.js";
import type { TracedTask } from "./sizing-trace.js";

interface MemoryTotals {
  allocatedGiBHours: number;
  outOfMemory: number;
}

export interface SizingResult {
  tasks: number;
  usedGiBHours: number;
  requested: MemoryTotals;
  learned: MemoryTotals;
}

export interface SizingSimulation extends SizingResult {
  /** The process that requested the most GiB-hours comes first. */
  processes: (SizingResult & { process: string })[];
}

/** Replays each process of a trace as a group, once at its request and once with learned sizes. */
export function simulateSizing(tasks: readonly TracedTask[]): SizingSimulation {
  const byProcess = new Map<string, TracedTask[]>();
  for (const task of tasks) {
    const siblings = byProcess.get(task.process) ?? [];
    byProcess.set(task.process, siblings);
    siblings.push(task);
  }

  const processes = [...byProcess]
    .map(([process, siblings]) => ({
      process,
      tasks: siblings.length,
      usedGiBHours: sum(siblings, ({ peakMiB, realtime }) => (peakMiB / 1024) * (realtime / 3_600_000)),
      requested: replay(siblings, "requested"),
      learned: replay(siblings, "learned"),
    }))
    .sort((a, b) => b.requested.allocatedGiBHours - a.requested.allocatedGiBHours);
  const totalOf = (sizing: GroupSpec["sizing"]): MemoryTotals => ({
    allocatedGiBHours: sum(processes, (result) => result[sizing].allocatedGiBHours),
    outOfMemory: sum(processes, (result) => result[sizing].outOfMemory),
  });
  return {
    tasks: tasks.length,
    usedGiBHours: sum(processes, ({ usedGiBHours }) => usedGiBHours),
    requested: totalOf("requested"),
    learned: totalOf("learned"),
    processes,
  };
}

/** Replays one process. Each task is sized at its start, and its peak and kills are learned only when it completes. */
function replay(tasks: TracedTask[], sizing: GroupSpec["sizing"]): MemoryTotals {
  const replayed = tasks.map((task) => ({ task, attempts: [] as EndedAttempt[] }));
  // The sort is stable, so a start comes before a completion at the same moment.
  const events = [
    ...replayed.map((one) => ({ one, at: one.task.start, starts: true })),
    ...replayed.map((one) => ({ one, at: Math.max(one.task.start, one.task.complete), starts: false })),
  ].sort((a, b) => a.at - b.at);

  let history: SizeHistory | undefined;
  for (const { one, starts } of events) {
    if (starts) one.attempts = attemptsOf(one.task, groupOf(one.task, sizing), history);
    else history = one.attempts.reduce(learn, history);
  }
  return {
    allocatedGiBHours: sum(
      replayed,
      (one) => memoryTime(groupOf(one.task, sizing), one.attempts).allocatedGiBHours,
    ),
    outOfMemory: sum(
      replayed,
      ({ attempts }) => attempts.filter(({ cause }) => cause === "out-of-memory").length,
    ),
  };
}

/**
 * Returns a task's attempts. An attempt sized below the peak is killed, after holding its memory for the whole run
 * time.
 */
function attemptsOf(task: TracedTask, group: GroupSpec, history: SizeHistory | undefined): EndedAttempt[] {
  const attempts: EndedAttempt[] = [];
  const input: SizingInput = {
    group,
    attempts,
    limits: { min: {}, max: {} },
    largestSizes: undefined,
    history,
  };
  do {
    const sizing = sizeAttempt(input);
    const { memoryMiB } = sizing.size;
    attempts.push(
      simulatedAttempt(sizing, attempts.length + 1, {
        cause: memoryMiB < task.peakMiB ? "out-of-memory" : "success",
        peakMiB: Math.min(task.peakMiB, memoryMiB),
        startedAt: task.complete - task.realtime,
        endedAt: task.complete,
      }),
    );
  } while (decideRetry(input, () => 0).retry);
  return attempts;
}

/** Returns a group with the default retry rule but unlimited attempts, since every task in the trace did complete. */
function groupOf({ process, requestMiB }: TracedTask, sizing: GroupSpec["sizing"]): GroupSpec {
  return {
    name: process,
    command: "",
    tasks: 1,
    itemCount: 1,
    chunk: 1,
    dependsOn: [],
    env: {},
    secrets: {},
    resources: { cpus: 1, memoryMiB: requestMiB, gpus: 0, diskMiB: 0 },
    sizing,
    retry: {
      attempts: Number.POSITIVE_INFINITY,
      exitCodes: [],
      outOfMemoryCodes: [],
      escalate: "cause",
      memory: { strategy: "exponential", operand: 2 },
    },
    placement: { criteria: [], nodeTags: [] },
  };
}

function sum<One>(all: readonly One[], amountOf: (one: One) => number): number {
  return all.reduce((total, one) => total + amountOf(one), 0);
}
