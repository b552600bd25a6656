import type { Handler } from "../../../functions/shared/handler.js";
import { loadStack, settingOf } from "../../../lib/embedded/template/stack.js";
import { HANDLERS, type HandlerName } from "../../../lib/model/environment.js";

/** The machines' definitions and the functions' timeouts come from the built template. */
export const stack = loadStack();

export const MACHINE_ARNS = {
  job: settingOf(stack, "JOB_MACHINE_ARN"),
  task: settingOf(stack, "TASK_MACHINE_ARN"),
  timer: settingOf(stack, "TIMER_MACHINE_ARN"),
};

export function functionOf(handler: HandlerName) {
  return stack.functions.find(({ handlerName }) => handlerName === handler)!;
}

export function handlerAt(arn: string): HandlerName {
  return stack.functions.find((one) => one.arn === arn)!.handlerName as HandlerName;
}

// A handler reads its environment as it loads. The clients that it makes from it are never used here.
Object.assign(process.env, functionOf("api").environment);

export const handlers = Object.fromEntries(
  await Promise.all(
    HANDLERS.map(async (name) => [name, (await import(`../../../functions/${name}.ts`)).handler]),
  ),
) as Record<HandlerName, Handler>;
