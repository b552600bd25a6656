import type { Services } from "./services.js";

/** One invocation waits out throttling for this long. Any work that is left then goes to the next sweep. */
export const THROTTLE_TIMEOUT_MS = 20_000;
const PAUSE_MS = { first: 200, longest: 4000 };

/**
 * Tries until the result is acceptable, or time is up. Pauses are random, so that callers that were throttled
 * together do not all return together.
 */
export async function retryUntil<Result>(
  { now, sleep, random }: Services,
  until: number,
  attempt: () => Promise<Result>,
  isAcceptable: (result: Result) => boolean,
): Promise<Result> {
  for (let ceiling = PAUSE_MS.first; ; ceiling = Math.min(ceiling * 2, PAUSE_MS.longest)) {
    const result = await attempt();
    const pause = random() * ceiling;
    if (isAcceptable(result) || now() + pause >= until) return result;
    await sleep(pause);
  }
}
