import type { Stop } from "../model/attempt.js";
import type { GroupSpec } from "../model/job.js";
import type { Booking, NodeHealth } from "../model/ledger.js";
import type { Progress } from "../model/progress.js";
import type { MemoryKill, SizeHistory } from "../model/size-history.js";
import { Spelling } from "../model/spelling.js";
import type { AdmittedJob, Job } from "../model/stored-job.js";
import type { Task, TaskAttempt } from "../model/task.js";

// This file lists the keys that are stored under other names than the code uses.

/** Converts a value between its form in the code and its stored form. */
export interface Codec<Value> {
  write(value: Value): Value;
  read(stored: Value): Value;
}

/** Applies `outer` to a value, and `inner` to the values that are nested in it. */
function nested<Value>(
  outer: Codec<Value>,
  inner: (value: Value, way: keyof Codec<Value>) => Value,
): Codec<Value> {
  return {
    write: (value) => outer.write(inner(value, "write")),
    read: (stored) => inner(outer.read(stored), "read"),
  };
}

const AS_IS = new Spelling<object>({});

export const attemptSpelling = new Spelling<TaskAttempt>({ runToken: "waiter" });
export const taskSpelling = nested<Task>(
  new Spelling<Task>({ owner: "carrier", attemptCount: "numbered", replacements: "revivals" }),
  (task, way) => ({ ...task, attempts: task.attempts.map((attempt) => attemptSpelling[way](attempt)) }),
);

export const progressSpelling = new Spelling<Progress>({ resourceOverrides: "rounds" });
export const jobSpelling = new Spelling<Job>({ round: "generation" });

const groupSpelling = new Spelling<GroupSpec>({ itemCount: "runs" });
export const admittedSpelling = nested<AdmittedJob>(AS_IS, (admitted, way) => ({
  ...admitted,
  spec: { ...admitted.spec, groups: admitted.spec.groups.map((group) => groupSpelling[way](group)) },
}));

const killSpelling = new Spelling<MemoryKill>({ laterSmallPeaks: "doubts" });
export const sizeHistorySpelling = nested<SizeHistory>(AS_IS, (history, way) => ({
  ...history,
  kill: history.kill && killSpelling[way](history.kill),
}));

export const stopSpelling = new Spelling<Stop>({ preemptedFor: "roomFor" });
export const marksSpelling = new Spelling<Partial<Booking>>({ leftToFinish: "left" });
export const healthSpelling = new Spelling<NodeHealth>({ decayedAt: "wornAt" });
