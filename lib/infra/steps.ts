import { Duration } from "aws-cdk-lib";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import { IntegrationPattern, JitterType, JsonPath, TaskInput } from "aws-cdk-lib/aws-stepfunctions";
import { LambdaInvoke, type LambdaInvokeProps } from "aws-cdk-lib/aws-stepfunctions-tasks";
import type { Construct } from "constructs";
import { WITHDRAWN_ERROR } from "../model/environment.js";

/** Returns a state whose handler returns the machine's next input. */
export function step(scope: Construct, id: string, handler: IFunction, payload?: TaskInput): LambdaInvoke {
  return invoke(scope, id, { lambdaFunction: handler, payload, outputPath: "$.Payload" });
}

/** Returns a state that hands its token to the handler, and then waits at no cost until someone answers it. */
export function tokenStep(
  scope: Construct,
  id: string,
  handler: IFunction,
  resultPath: string,
): LambdaInvoke {
  return invoke(scope, id, {
    lambdaFunction: handler,
    integrationPattern: IntegrationPattern.WAIT_FOR_TASK_TOKEN,
    payload: TaskInput.fromObject({
      input: JsonPath.entirePayload,
      token: JsonPath.taskToken,
      // Each try has a new token; the count tells a late invocation from the current one.
      tries: JsonPath.numberAt("$$.State.RetryCount"),
    }),
    resultPath,
  });
}

function invoke(scope: Construct, id: string, props: LambdaInvokeProps): LambdaInvoke {
  const state = new LambdaInvoke(scope, id, { ...props, retryOnServiceExceptions: false });
  // A withdrawal is an answer and not a fault, so it is not retried.
  if (props.resultPath) state.addRetry({ errors: [WITHDRAWN_ERROR], maxAttempts: 0 });
  // Every step can be run again from the top. Forty tries outlast about five minutes of throttling;
  // past that, the execution fails and the sweeper takes over.
  state.addRetry({
    errors: ["States.ALL"],
    interval: Duration.seconds(1),
    backoffRate: 1.5,
    maxDelay: Duration.seconds(20),
    maxAttempts: 40,
    jitterStrategy: JitterType.FULL,
  });
  return state;
}
