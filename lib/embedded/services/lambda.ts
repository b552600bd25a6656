import { unescape as percentDecode } from "node:querystring";
import { ServiceError } from "../errors.js";
import { authorize, type Caller } from "../http/guard.js";
import { type Request, type Response, textOf } from "../http/messages.js";
import type { Functions } from "../lambda/functions.js";
import type { InvocationQueue } from "../lambda/queue.js";
import type { StepResult } from "../states/execution.js";
import type { Role } from "../template/roles.js";

/** Serves Lambda's Invoke, in its own wire format. */
export function lambda(
  functions: Functions,
  queue: InvocationQueue,
): (request: Request, caller: Caller) => Promise<Response> {
  return async (request, caller): Promise<Response> => {
    const name = /^\/2015-03-31\/functions\/([^/]+)\/invocations$/.exec(request.path)?.[1];
    if (name === undefined || request.method !== "POST") {
      throw new ServiceError(
        "UnknownOperationException",
        "Of Lambda, the embedded runtime serves only Invoke.",
        404,
      );
    }
    const target = functions.find(percentDecode(name));
    authorize(caller, "lambda:InvokeFunction", target.arn);
    const event = checkedEvent(textOf(request) || "{}");
    const type = request.headers["x-amz-invocation-type"];
    if (type === "DryRun") return { status: 204, headers: {}, body: "" };
    if (type === "Event") {
      queue.add(target, event);
      return { status: 202, headers: {}, body: "" };
    }
    const { payload, errorType } = await functions.invoke(target, event);
    const headers = {
      "content-type": "application/json",
      "x-amz-executed-version": "$LATEST",
      ...(errorType && { "x-amz-function-error": "Unhandled" }),
    };
    return { status: 200, headers, body: payload };
  };
}

/** Invokes a function as a state machine does: under the machine's role, and with errors named as Retry sees them. */
export async function invokeAsTask(
  functions: Functions,
  role: Role,
  name: string,
  event: string,
): Promise<StepResult> {
  try {
    const target = functions.find(name);
    authorize({ arn: role.arn, role }, "lambda:InvokeFunction", target.arn);
    const { payload, errorType } = await functions.invoke(target, event);
    return errorType ? { error: errorType, cause: payload } : { output: payload };
  } catch (error) {
    if (!(error instanceof ServiceError)) throw error;
    const name = error.name === "AccessDeniedException" ? "AWSLambdaException" : error.name;
    return { error: `Lambda.${name}`, cause: error.message };
  }
}

function checkedEvent(text: string): string {
  try {
    JSON.parse(text);
    return text;
  } catch {
    throw new ServiceError("InvalidRequestContentException", "Could not parse request body into json.");
  }
}
