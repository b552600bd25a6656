import { z } from "zod";
import { parseAttemptId } from "../../model/execution.js";
import { findAttempt } from "../../policy/retry/attempts.js";
import { stopAttempt } from "../core/attempts.js";
import { stopStrays } from "../core/platforms/launch.js";
import { observe } from "../core/platforms/observe.js";
import type { Services } from "../core/services.js";

/** If the log lags behind the event, the handler waits this long for it, and then leaves it to the sweeper. */
const LOG_TIMEOUT_MS = 5000;

export const platformEventSchema = z.object({
  source: z.enum(["aws.ecs", "aws.batch"]),
  detail: z.unknown(),
});

/**
 * Handles a change of state on ECS or Batch. The event may be late or repeated, or may come before the launch call
 * has returned.
 */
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
