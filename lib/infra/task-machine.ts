import type { IFunction } from "aws-cdk-lib/aws-lambda";
import {
  Choice,
  Condition,
  Fail,
  type IChainable,
  Succeed,
  Wait,
  WaitTime,
} from "aws-cdk-lib/aws-stepfunctions";
import type { Construct } from "constructs";
import { type HandlerName, WITHDRAWN_ERROR } from "../model/environment.js";
import { step, tokenStep } from "./steps.js";

/** One execution follows one task. Each iteration of its loop makes at most one attempt. */
export function defineTaskMachine(scope: Construct, handlers: Record<HandlerName, IFunction>): IChainable {
  const sizeAttempt = step(scope, "SizeAttempt", handlers["size-attempt"]);
  const selectCluster = step(scope, "SelectCluster", handlers["select-cluster"]);
  const awaitCapacity = tokenStep(scope, "AwaitCapacity", handlers["await-capacity"], "$.booked");
  const run = tokenStep(scope, "Run", handlers.run, "$.ended");
  const settle = step(scope, "Settle", handlers.settle);
  const backOff = new Wait(scope, "BackOff", { time: WaitTime.secondsPath("$.next.waitSeconds") });
  const failed = new Fail(scope, "TaskFailed", { error: "Drover.TaskFailed", causePath: "$.next.reason" });
  const nextIs = (action: string): Condition => Condition.stringEquals("$.next.action", action);

  awaitCapacity.addCatch(settle, { errors: [WITHDRAWN_ERROR], resultPath: "$.withdrawn" });
  return sizeAttempt
    .next(selectCluster)
    .next(awaitCapacity)
    .next(run)
    .next(settle)
    .next(
      new Choice(scope, "Retry?")
        .when(nextIs("retry"), sizeAttempt)
        .when(nextIs("back-off"), backOff.next(sizeAttempt))
        .when(nextIs("fail"), failed)
        .otherwise(new Succeed(scope, "Done")),
    );
}
