import { isSpeculative } from "../../model/execution.js";
import { sizeSchema } from "../../model/resources.js";
import type { SelectClusterInput, SizeAttemptInput, Sizing } from "../../model/steps.js";
import { hasEnded } from "../../model/task.js";
import { sizeAttempt, sizingInputOf } from "../../policy/sizing/sizing.js";
import type { Services } from "../core/services.js";
import { readTaskContext, type TaskContext } from "../core/task-context.js";

export async function size(services: Services, loop: SizeAttemptInput): Promise<SelectClusterInput> {
  const context = await readTaskContext(services, loop);
  const sizing = sizeOfOriginal(loop, context) ?? (await sizeAfresh(services, context));
  return {
    task: `${context.group.name}:${loop.index}`,
    ...loop,
    first: context.attempts.length === 0,
    sizing,
  };
}

/** A speculative copy gets the size of the attempt that it races. */
function sizeOfOriginal(loop: SizeAttemptInput, { attempts }: TaskContext): Sizing | undefined {
  const original = isSpeculative(loop) ? attempts.find(({ number }) => number === loop.copy) : undefined;
  if (!original) return undefined;
  const { number, belowRequest = false } = original;
  return { size: sizeSchema.parse(original), reason: `as attempt ${number}, which it races`, belowRequest };
}

async function sizeAfresh({ store }: Services, context: TaskContext): Promise<Sizing> {
  const history = await store.sizeHistories.get(context.spec, context.group);
  const { size, reason, belowRequest } = sizeAttempt(
    sizingInputOf(context, context.attempts.filter(hasEnded), history),
  );
  return { size, reason, belowRequest };
}
