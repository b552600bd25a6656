import { z } from "zod";
import { parseAttemptId } from "../../model/execution.js";
import { findAttempt } from "../../policy/retry/attempts.js";
import { stopAttempt } from "../core/attempts.js";
import { stopStrays } from "../core/platforms/launch.js";
import { observe } from "../core/platforms/observe.js";
import type { Services } from "../core/services.js";

/** How long a log that lags behind the event is waited for here, before it is left to the sweeper. */
const LOG_TIMEOUT_MS = 5000;

export const platformEventSchema = z.object({
  source: z.enum(["aws.ecs", "aws.batch"]),
  detail: z.unknown(),
});

/** Takes in a change of state on ECS or Batch. It may be late, repeated, or ahead of the launch's own answer. */
export async function handlePlatformEvent(
  services: Services,
  { source, detail }: z.infer<typeof platformEventSchema>,
): Promise<void> {
  const { tasks, ledgers } = services.store;
  const platform = await services.platforms(source === "aws.ecs" ? "fargate" : "batch");
  const status = platform.readEvent(detail);
  const { attemptId, handle, evidence, stopped } = status;
  if (!attemptId) return;

  const attempt = findAttempt(await tasks.get(parseAttemptId(attemptId)), attemptId);
  const booking = attempt && (await ledgers.mark(attempt, { handle }));
  if (booking?.handle !== handle) return evidence ? undefined : stopStrays(platform, [handle]);
  if (booking.stop && !stopped && !evidence) await stopAttempt(services, booking, booking.stop);
  await observe(services, platform, booking, status, services.now() + LOG_TIMEOUT_MS);
}
