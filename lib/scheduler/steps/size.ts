import { isSpeculative } from "../../model/execution.js";
import { sizeSchema } from "../../model/resources.js";
import type { SelectClusterInput, SizeAttemptInput, Sizing } from "../../model/steps.js";
import { hasEnded } from "../../model/task.js";
import { resumesAboveRequest, sizeAttempt, sizingInputOf } from "../../policy/sizing/sizing.js";
import type { Services } from "../core/services.js";
import { readTaskContext, type TaskContext } from "../core/task-context.js";

export async function size(services: Services, loop: SizeAttemptInput): Promise<SelectClusterInput> {
  const context = await readTaskContext(services, loop);
  const history = await services.store.sizeHistories.get(context.spec, context.group);
  const input = sizingInputOf(context, context.attempts.filter(hasEnded), history, context.beforeRetry);
  const { size, reason, belowRequest } = sizeOfOriginal(loop, context) ?? sizeAttempt(input);
  return {
    task: `${context.group.name}:${loop.index}`,
    ...loop,
    // The dispatcher sizes a first attempt again from its group alone. That would undo the growth that a manual
    // retry resumes from, so such an attempt does not count as first.
    first: context.attempts.length === 0 && !resumesAboveRequest(input),
    sizing: { size, reason, belowRequest },
  };
}

/** A speculative copy gets the size of the attempt that it races. */
function sizeOfOriginal(loop: SizeAttemptInput, { attempts }: TaskContext): Sizing | undefined {
  const original = isSpeculative(loop) ? attempts.find(({ number }) => number === loop.copy) : undefined;
  if (!original) return undefined;
  const { number, belowRequest = false } = original;
  return { size: sizeSchema.parse(original), reason: `as attempt ${number}, which it races`, belowRequest };
}
