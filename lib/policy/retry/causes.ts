import type { Cause, EndedAttempt, Evidence, Stop } from "../../model/attempt.js";
import type { RetryRule } from "../../model/job.js";
import type { Size } from "../../model/resources.js";

const KILLED = 137;

/** A sampled peak misses the last moments, so one this close to the limit may well have reached it. */
const NEAR_LIMIT = 0.9;

interface Verdict {
  cause: Cause;
  detail?: string;
  permanent?: boolean;
}

/** Decides why an attempt ended, on any backend. `stop` is given only if Drover itself stopped the attempt. */
export function causeOf(evidence: Evidence, stop: Stop | undefined, rule: RetryRule, size: Size): Verdict {
  const verdict = verdictOf(evidence, stop, rule, size);
  if (!evidence.warning) return verdict;
  return { ...verdict, detail: [verdict.detail, evidence.warning].filter(Boolean).join("; ") };
}

function verdictOf(evidence: Evidence, stop: Stop | undefined, rule: RetryRule, size: Size): Verdict {
  const { exitCode, observed, detail, permanent } = evidence;
  const as = (cause: Cause, words = detail): Verdict => (words ? { cause, detail: words } : { cause });

  if (stop) return as(stop.cause, stop.reason);
  // A time limit or an agent's shutdown also stops the command. A command that exits 0 in response has not finished
  // its work.
  if (observed === "timeout" || observed === "node-lost") return as(observed);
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
  return as("exit");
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

/** Returns true if the attempt ran out of memory at a learned size below the request, which is Drover's fault. */
export function isLearnedKill({ cause, belowRequest }: EndedAttempt): boolean {
  return cause === "out-of-memory" && belowRequest === true;
}

/** Returns true if the attempt counts against `retry.attempts`. */
export function isCharged(attempt: EndedAttempt): boolean {
  return ["exit", "timeout", "out-of-memory"].includes(attempt.cause) && !isLearnedKill(attempt);
}
