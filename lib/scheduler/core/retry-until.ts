import type { Services } from "./services.js";

/** How long one invocation waits out throttling. What is left then is the next sweep's. */
export const THROTTLE_TIMEOUT_MS = 20_000;
const PAUSE_MS = { first: 200, longest: 4000 };

/** Tries until the result will do, or time is up. Pauses are random, so that a burst does not return as one. */
export async function retryUntil<Result>(
  { now, sleep, random }: Services,
  until: number,
  attempt: () => Promise<Result>,
  willDo: (result: Result) => boolean,
): Promise<Result> {
  for (let ceiling = PAUSE_MS.first; ; ceiling = Math.min(ceiling * 2, PAUSE_MS.longest)) {
    const result = await attempt();
    const pause = random() * ceiling;
    if (willDo(result) || now() + pause >= until) return result;
    await sleep(pause);
  }
}
