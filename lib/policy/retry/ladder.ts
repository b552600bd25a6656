import type { EndedAttempt } from "../../model/attempt.js";
import type { Size } from "../../model/resources.js";
import { type SizeDecision, type SizingInput, sizeAttempt } from "../sizing/sizing.js";
import { decideRetry } from "./retry.js";

/**
 * Returns the sizes that a task would try if every attempt ran out of memory. `given` applies a platform's rounding,
 * because each attempt grows from the size that the one before it really had.
 */
export function ladderOf(input: SizingInput, given: (size: Size) => Size = (size) => size): Size[] {
  const attempts = [...input.attempts];
  const ladder: Size[] = [];
  do {
    const asked = sizeAttempt({ ...input, attempts });
    const sizing = { ...asked, size: given(asked.size) };
    ladder.push(sizing.size);
    attempts.push(simulatedAttempt(sizing, attempts.length + 1, { cause: "out-of-memory", endedAt: 0 }));
  } while (decideRetry({ ...input, attempts }, () => 0).retry);
  return ladder;
}

/** Returns the record that an attempt of this size would leave. Plans and simulations use it. */
export function simulatedAttempt(
  { size, reason, belowRequest }: SizeDecision,
  number: number,
  end: Pick<EndedAttempt, "cause" | "startedAt" | "endedAt" | "peakMiB">,
): EndedAttempt {
  const nowhere = { cluster: "", node: "", rationale: "", speculative: false };
  return { ...size, number, sizeReason: reason, belowRequest, ...nowhere, ...end };
}
