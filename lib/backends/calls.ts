import type { LaunchAnswer } from "./backend.js";

/** The longest that one try of a call takes. */
export const CALL_TIMEOUT_MS = 10_000;
const IDS_PER_CALL = 100;

/** For a client whose caller decides when to try again. */
export const ONE_TRY = { maxAttempts: 1, cacheMiddleware: true };

export function withTimeout(): { abortSignal: AbortSignal } {
  return { abortSignal: AbortSignal.timeout(CALL_TIMEOUT_MS) };
}

/** One call after another, which keeps a poll of thousands under the platform's rate. */
export async function inBatches<Found>(
  ids: string[],
  call: (ids: string[]) => Promise<Found[]>,
): Promise<Found[]> {
  const found: Found[] = [];
  for (let at = 0; at < ids.length; at += IDS_PER_CALL)
    found.push(...(await call(ids.slice(at, at + IDS_PER_CALL))));
  return found;
}

export function isError(error: unknown, ...names: string[]): error is Error {
  return error instanceof Error && names.includes(error.name);
}

function statusOf(error: Error): number {
  return (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode ?? 0;
}

export function isThrottling(error: unknown): boolean {
  return (
    error instanceof Error &&
    (statusOf(error) === 429 ||
      /Throttl|TooManyRequests|Rate exceeded/i.test(`${error.name} ${error.message}`))
  );
}

/** For a call that may as well be made later. */
export function unlessThrottled(error: unknown): undefined {
  if (!isThrottling(error)) throw error;
}

/** ECS answers a full quota with the error that it gives for a bad request, though the quota clears. */
const FULL_QUOTA = /PROVISIONING|reached the limit|limit exceeded|capacity is unavailable/i;

/** What a failed launch means. An error that leaves it unknown whether anything started is thrown again. */
export function answerTo(error: unknown): LaunchAnswer {
  if (!(error instanceof Error) || statusOf(error) < 400 || statusOf(error) >= 500) throw error;
  const reason = `${error.name}: ${error.message}`;
  if (isThrottling(error)) return { outcome: "throttled", reason };
  return { outcome: FULL_QUOTA.test(reason) ? "full" : "refused", reason };
}
