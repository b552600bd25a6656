import type { TimerKind } from "../../model/environment.js";
import type { Execution } from "../../model/execution.js";
import type { Notice, Waiter } from "../../model/inbox.js";
import type { StateCache } from "../core/cache/state-cache.js";
import type { Queue } from "../core/queue.js";
import type { Services } from "../core/services.js";
import type { SchedulerState } from "../core/state.js";

/** One instance of the dispatcher's function keeps this from one cycle to the next, and between invocations. */
export interface Memory {
  cache: StateCache;
  /** It counts, by node, the bookings that lost a race during this invocation. */
  lostBookings: Map<string, number>;
  /** These tasks are open, and their executions could not be started yet. */
  unstarted: { execution: Execution; openedAt: number }[];
  /** Holds the time for which each kind of timer was last set. */
  timers: Record<TimerKind, number>;
  /** Records when the fleet's summary was last written, and for which kinds of node. */
  summarized: { at: number; kinds: string };
  /** The deferred backlog was last checked at this time. It is set to 0 when a job leaves that backlog. */
  deferredCheckedAt: number;
}

/** Holds what the steps of one cycle share. */
export interface Cycle extends Pick<Memory, "cache"> {
  services: Services;
  memory: Memory;
  state: SchedulerState;
  queue: Queue;
  /** These entries of the inbox have been dealt with. */
  done: (Notice | Waiter)[];
  /** The cycle lost a race or left work over, so another is due even if nobody asks for one. */
  unfinished: boolean;
}
