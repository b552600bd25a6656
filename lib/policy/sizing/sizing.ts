import type { EndedAttempt } from "../../model/attempt.js";
import type { Limits } from "../../model/config.js";
import type { GroupSpec, JobSpec } from "../../model/job.js";
import type { Snapshot } from "../../model/load.js";
import type { Resources, Size } from "../../model/resources.js";
import type { SizeHistory } from "../../model/size-history.js";
import { formatMiB, plural } from "../../model/units.js";
import { withinQuotas } from "../dispatch/quotas.js";
import { largestSizes, placementInputOf } from "../placement/criteria.js";
import { isCharged, isLearnedKill } from "../retry/causes.js";
import { escalate, memoryAfterKill, step } from "../retry/escalation.js";
import { estimateMemory } from "./learning.js";
import { capToLargest, clampToLimits } from "./limits.js";

export interface SizingInput {
  group: GroupSpec;
  /** These are the task's attempts since its last manual retry, including speculative copies. */
  attempts: EndedAttempt[];
  limits: Limits;
  /** This holds the largest size of each node or platform that the task may use. Undefined means that any size fits. */
  largestSizes: Resources[] | undefined;
  history: SizeHistory | undefined;
}

interface DesiredSize {
  size: Size;
  reason: string;
}

export interface SizeDecision extends DesiredSize {
  belowRequest: boolean;
  /** This names what kept the attempt from getting the desired size. */
  cappedBy?: "limits" | "offer";
}

const CAP_TEXT = { limits: "clamped by limits", offer: "held to the largest size on offer" };

export function sizingInputOf(
  {
    spec,
    group,
    fleet: { config, nodes },
  }: { spec: JobSpec; group: GroupSpec; fleet: Pick<Snapshot, "config" | "nodes"> },
  attempts: EndedAttempt[],
  history: SizeHistory | undefined,
): SizingInput {
  const input = placementInputOf(spec, group, config);
  const sizes = withinQuotas(
    largestSizes(input, config, nodes),
    { user: spec.user, class: input.class },
    config,
  );
  return { group, attempts, limits: config.limits, largestSizes: sizes, history };
}

/** Decides the size of a task's next attempt, and says why. */
export function sizeAttempt(input: SizingInput): SizeDecision {
  const { group, attempts, limits, largestSizes } = input;
  const request = clampToLimits(group.resources, limits);
  const desired = group.sizing === "learned" ? learned(input, request) : requested(input, request);
  const clamped = clampToLimits(desired.size, limits);
  const size = capToLargest(clamped, request, largestSizes);

  const cappedBy = !isSameSize(size, clamped)
    ? "offer"
    : !isSameSize(clamped, desired.size)
      ? "limits"
      : undefined;
  return {
    size,
    reason: cappedBy ? `${desired.reason}, ${CAP_TEXT[cappedBy]}` : desired.reason,
    // After a charged attempt, only the user's own strategy goes below the request.
    belowRequest: size.memoryMiB < request.memoryMiB && !attempts.some(isCharged),
    ...(cappedBy && { cappedBy }),
  };
}

function isSameSize(a: Size, b: Size): boolean {
  return a.cpus === b.cpus && a.memoryMiB === b.memoryMiB && a.timeSeconds === b.timeSeconds;
}

function requested({ group, attempts, limits }: SizingInput, request: Size): DesiredSize {
  const size = escalate(group, attempts, limits);
  const { escalate: mode, memory } = group.retry;

  // A minimum, or a platform's rounding, may already have given more than this step does.
  const killedMiB = largestKill(attempts.filter(isCharged));
  const grows = step(request.memoryMiB, memory, 1) > request.memoryMiB;
  if (mode === "cause" && grows && size.memoryMiB <= killedMiB) {
    size.memoryMiB = memoryAfterKill(killedMiB, request.memoryMiB, memory);
  }

  if (isSameSize(size, group.resources)) return { size, reason: "as requested" };
  return { size, reason: `stepped after ${plural(attempts.filter(isCharged).length, "failed attempt")}` };
}

/**
 * Returns the size under `sizing: learned`. A task may be killed twice below its request without being charged. After
 * that it gets at least what `sizing: requested` would give it, so a wrong estimate costs time but never fails the
 * task.
 */
function learned(input: SizingInput, request: Size): DesiredSize {
  const { group, attempts, history } = input;
  const plain = requested(input, request);
  const estimate = history && estimateMemory(history, request.memoryMiB, group.retry.memory);
  const killedMiB = largestKill(attempts);
  const mayGoBelowRequest = !attempts.some(isCharged) && attempts.filter(isLearnedKill).length < 2;
  if (!estimate && killedMiB === 0) {
    return attempts.some(isCharged) ? plain : { ...plain, reason: "as requested, with nothing learned yet" };
  }

  const floors = [
    !mayGoBelowRequest && { memoryMiB: plain.size.memoryMiB, reason: plain.reason },
    killedMiB > 0 && {
      memoryMiB: memoryAfterKill(killedMiB, request.memoryMiB, group.retry.memory),
      reason: `raised after a kill at ${formatMiB(killedMiB)}`,
    },
    estimate,
  ].filter((floor) => typeof floor === "object");
  const { memoryMiB, reason } = floors.reduce((a, b) => (b.memoryMiB > a.memoryMiB ? b : a));
  return { size: { ...plain.size, memoryMiB }, reason };
}

function largestKill(attempts: EndedAttempt[]): number {
  const kills = attempts.filter(({ cause }) => cause === "out-of-memory");
  return Math.max(0, ...kills.map(({ memoryMiB }) => memoryMiB));
}
