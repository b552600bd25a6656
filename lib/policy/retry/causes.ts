import type { Cause, EndedAttempt, Evidence, Stop } from "../../model/attempt.js";
import type { OutOfMemoryRule } from "../../model/job.js";
import type { Size } from "../../model/resources.js";
import { findLineEndFault, findOutOfMemory } from "./output-signs.js";

const KILLED = 137;

/** A sampled peak misses the last moments, so one this close to the limit may well have reached it. */
const NEAR_LIMIT = 0.9;

interface Verdict {
  cause: Cause;
  detail?: string;
  permanent?: boolean;
  failedItem?: Evidence["failedItem"];
}

/** Decides why an attempt ended, on any backend. `stop` is given only if Drover itself stopped the attempt. */
export function causeOf(
  evidence: Evidence,
  stop: Stop | undefined,
  rule: OutOfMemoryRule,
  size: Size,
): Verdict {
  const failedItem = stop || evidence.observed === "node-lost" ? undefined : failedItemOf(evidence);
  const verdict = { ...verdictOf(evidence, stop, rule, size), ...(failedItem && { failedItem }) };
  return evidence.warning ? { ...verdict, detail: joined(verdict.detail, evidence.warning) } : verdict;
}

/** Returns true if the command failed by itself, so that only its output can say why. */
export function needsLogTail({ exitCode, observed }: Evidence, stop: Stop | undefined): boolean {
  return !stop && !observed && exitCode !== undefined && exitCode !== 0;
}

/** The wrapper on Fargate and Batch, and agents of the first release, give the position only in words. */
function failedItemOf({ failedItem, detail = "" }: Evidence): Evidence["failedItem"] {
  const [, position, count] = /^item (\d{1,9}) of its (\d{1,9}) failed/.exec(detail) ?? [];
  return failedItem ?? (count ? { position: Number(position), count: Number(count) } : undefined);
}

function joined(...details: (string | undefined)[]): string {
  return details.filter(Boolean).join("; ");
}

function verdictOf(evidence: Evidence, stop: Stop | undefined, rule: OutOfMemoryRule, size: Size): Verdict {
  const { exitCode, observed, detail, permanent, logTail = "" } = evidence;
  const as = (cause: Cause, words = detail): Verdict => (words ? { cause, detail: words } : { cause });

  if (stop) return as(stop.cause, stop.reason);
  // A time limit or an agent's shutdown also stops the command. A command that exits 0 in response has not finished
  // its work.
  if (observed === "timeout" || observed === "node-lost") return as(observed);
  if (observed === "missing-output") return as(observed);
  if (observed === "staging-failed") return { ...as(observed), ...(permanent && { permanent }) };
  if (exitCode === 0) return cleanExit(evidence);
  if (observed === "launch-failed" && permanent) return { ...as(observed), permanent };
  if (observed) return as(observed);

  if (exitCode === undefined) {
    return evidence.startedAt === undefined
      ? as("launch-failed", detail ?? "it never started")
      : as("node-lost", detail ?? "it ended with no exit code");
  }
  if (rule.outOfMemoryCodes.includes(exitCode)) {
    return as("out-of-memory", `exit code ${exitCode} is in retry.outOfMemoryCodes`);
  }
  if (exitCode === KILLED && (!evidence.memoryWatched || isNearLimit(evidence.peakMiB, size))) {
    return as("out-of-memory", `killed with exit code ${KILLED}, probably for its memory`);
  }
  const error = findOutOfMemory(logTail, rule.outOfMemoryOutput);
  if (error) return as("out-of-memory", `its output says "${error}"`);
  return as("exit", joined(detail, findLineEndFault(logTail, exitCode)));
}

function cleanExit({ observed, outputError }: Evidence): Verdict {
  if (outputError !== undefined) return { cause: "exit", detail: outputError, permanent: true };
  if (observed !== "out-of-memory") return { cause: "success" };
  return {
    cause: "success",
    detail: "it exited 0, though a process in it was reported killed for its memory",
  };
}

export function isNearLimit(peakMiB: number | undefined, { memoryMiB }: Size): boolean {
  return peakMiB !== undefined && peakMiB >= memoryMiB * NEAR_LIMIT;
}

/** Returns true if the attempt failed in a way that its command or its size can explain. */
function hasFailed({ cause }: EndedAttempt): boolean {
  return cause === "exit" || cause === "timeout" || cause === "out-of-memory" || cause === "missing-output";
}

/** Returns true if the attempt counts against `retry.attempts`. A failure at a learned size may be Drover's fault. */
export function isCharged(attempt: EndedAttempt): boolean {
  return hasFailed(attempt) && !attempt.belowRequest;
}

/** Returns true if the attempt filled a learned size below the request, so that a larger size may be enough. */
export function isLearnedKill(attempt: EndedAttempt): boolean {
  const { cause, belowRequest = false, exitCode = KILLED, peakMiB } = attempt;
  return belowRequest && cause === "out-of-memory" && (exitCode === KILLED || isNearLimit(peakMiB, attempt));
}

/**
 * Returns true if the attempt failed at a learned size in any other way. A runtime that sizes its heap from its limit
 * fails long before it fills that limit, so its peak does not show what size would be enough.
 */
export function isLearnedFailure(attempt: EndedAttempt): boolean {
  return hasFailed(attempt) && attempt.belowRequest === true && !isLearnedKill(attempt);
}
