import type { IFunction } from "aws-cdk-lib/aws-lambda";
import {
  Choice,
  Condition,
  Fail,
  type IChainable,
  JsonPath,
  Succeed,
  TaskInput,
} from "aws-cdk-lib/aws-stepfunctions";
import type { Construct } from "constructs";
import type { HandlerName } from "../model/environment.js";
import { step, tokenStep } from "./steps.js";

/** The Job machine takes a job document, or the API's reference to a stored one, and ends when the job does. */
export function defineJobMachine(scope: Construct, handlers: Record<HandlerName, IFunction>): IChainable {
  const submission = TaskInput.fromObject({
    input: JsonPath.entirePayload,
    executionArn: JsonPath.executionId,
    startTime: JsonPath.executionStartTime,
  });
  const admit = step(scope, "Admit", handlers.admit, submission);
  const runTasks = tokenStep(scope, "RunTasks", handlers["run-tasks"], JsonPath.DISCARD);
  const summarize = step(scope, "Summarize", handlers.summarize);
  const fail = (id: string, error: string): Fail => new Fail(scope, id, { error, causePath: "$.cause" });
  const stateIs = (state: string): Condition => Condition.stringEquals("$.state", state);

  const outcome = new Choice(scope, "Outcome?")
    .when(stateIs("succeeded"), new Succeed(scope, "Succeeded", { outputPath: "$.output" }))
    .when(stateIs("cancelled"), fail("Cancelled", "Drover.JobCancelled"))
    .otherwise(fail("Failed", "Drover.JobFailed"));

  return admit.next(
    new Choice(scope, "Valid?")
      .when(stateIs("invalid"), fail("Invalid", "Drover.InvalidJob"))
      .otherwise(runTasks.next(summarize).next(outcome)),
  );
}
