import type { IFunction } from "aws-cdk-lib/aws-lambda";
import { type IChainable, Wait, WaitTime } from "aws-cdk-lib/aws-stepfunctions";
import type { Construct } from "constructs";
import type { HandlerName } from "../model/environment.js";
import { step } from "./steps.js";

/** Waits for a deadline that falls between two sweeps, and then has the sweeper act on it. Waiting costs nothing. */
export function defineTimerMachine(scope: Construct, handlers: Record<HandlerName, IFunction>): IChainable {
  const wait = new Wait(scope, "AwaitDeadline", { time: WaitTime.secondsPath("$.seconds") });
  return wait.next(step(scope, "Wake", handlers.sweeper));
}
