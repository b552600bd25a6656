import type { Retrier } from "./definition.js";

export function matchesError({ ErrorEquals }: { ErrorEquals: string[] }, error: string | undefined): boolean {
  return ErrorEquals.some(
    (name) =>
      name === error || name === "States.ALL" || (name === "States.TaskFailed" && error !== "States.Timeout"),
  );
}

export function retryDelayMs(retrier: Retrier, retriesMade: number, random: () => number): number {
  const seconds = Math.min(
    retrier.IntervalSeconds * retrier.BackoffRate ** retriesMade,
    retrier.MaxDelaySeconds ?? Number.POSITIVE_INFINITY,
  );
  return Math.round(seconds * 1000 * (retrier.JitterStrategy === "FULL" ? random() : 1));
}
