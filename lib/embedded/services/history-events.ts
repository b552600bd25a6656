import type { HistoryEvent } from "../states/execution.js";

/** Returns an event in the form that GetExecutionHistory gives. */
export function wireEvent({ id, time, type, details }: HistoryEvent, includeData: boolean): object {
  const { input, output, ...rest } = details;
  const data = includeData && {
    ...(input !== undefined && { input, inputDetails: { truncated: false } }),
    ...(output !== undefined && { output, outputDetails: { truncated: false } }),
  };
  // Every type of state shares stateEnteredEventDetails and stateExitedEventDetails.
  const member = type
    .replace(/^.*State(?=Entered|Exited)/, "State")
    .replace(/^./, (initial) => initial.toLowerCase());
  return {
    id,
    // In the service, the first state's entry does not point back to the start.
    previousEventId: id <= 2 ? 0 : id - 1,
    timestamp: time / 1000,
    type,
    [`${member}EventDetails`]: { ...rest, ...data },
  };
}
