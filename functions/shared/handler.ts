import middy, { type MiddlewareObj } from "@middy/core";
import type { Context } from "aws-lambda";
import type { z } from "zod";
import { HANDLER_FAILED_MESSAGE } from "../../lib/model/environment.js";
import type { SizeAttemptInput } from "../../lib/model/steps.js";
import { stepInput, stepSpelling } from "../../lib/model/steps.js";
import type { Services } from "../../lib/scheduler/core/services.js";
import { messageOf } from "./errors.js";
import { services } from "./services.js";
import { logger, publishMetrics } from "./telemetry.js";

export interface Handler {
  (event: unknown, context: Context): Promise<unknown>;
  /** Runs the same schema and step with other services. The fault simulation calls this. */
  runWith(services: Services, event: unknown): Promise<unknown>;
}

/** The event is left out of the log, because it may hold a token or a whole job. */
const logFailure: MiddlewareObj = {
  onError({ error, context }): void {
    if (error && !error.message) error.message = messageOf(error);
    logger.error(HANDLER_FAILED_MESSAGE, {
      error,
      function: context.functionName,
      requestId: context.awsRequestId,
    });
  },
};

function parseEvent(schema: z.ZodType): MiddlewareObj {
  return {
    before(request): void {
      request.event = schema.parse(request.event);
    },
  };
}

/** Wraps a step in the middleware that every function has. */
export function handle<Event>(
  schema: z.ZodType<Event>,
  step: (services: Services, event: Event) => Promise<unknown>,
): Handler {
  // Middy's early timeout is switched off, because a handler that it abandoned would still be writing.
  const handler = middy({ timeoutEarlyInMillis: 0 })
    .use([logFailure, { after: publishMetrics, onError: publishMetrics }, parseEvent(schema)])
    .handler((event) => step(services, event as Event));
  const runWith: Handler["runWith"] = async (others, event) => step(others, schema.parse(event));
  return Object.assign(handler, { runWith });
}

/** Makes the handler for a state of the Task machine whose result is the next state's input. */
export function handleStep<Input>(
  schema: z.ZodType<Input>,
  step: (services: Services, input: Input) => Promise<SizeAttemptInput>,
): Handler {
  return handle(stepInput(schema), async (services, input) =>
    stepSpelling.write(await step(services, input)),
  );
}
