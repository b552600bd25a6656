import { constants } from "node:os";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/**
 * Aborts at the first request to stop, with the signal's name as its reason. A second one ends the process. A terminal
 * that hangs up is no such request, unless `atHangUp` is set.
 */
export function stopSignal({ atHangUp = false } = {}): AbortSignal {
  const signals = SIGNALS.filter((name) => atHangUp || name !== "SIGHUP");
  if (!atHangUp) process.on("SIGHUP", () => {});
  const controller = new AbortController();
  const stop = (name: NodeJS.Signals): void => {
    for (const each of signals) process.off(each, stop);
    controller.abort(name);
  };
  for (const name of signals) process.on(name, stop);
  return controller.signal;
}

export function whenAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener("abort", () => resolve(), { once: true });
  });
}

/** Returns the exit status that a shell gives a command ended by this signal. */
export function statusAfter(stopped: AbortSignal): number {
  return 128 + constants.signals[SIGNALS.find((name) => name === stopped.reason) ?? "SIGINT"];
}
