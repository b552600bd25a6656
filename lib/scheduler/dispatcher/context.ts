import type { InboxContent } from "../../model/inbox.js";
import type { Queue } from "../core/queue.js";
import type { Services } from "../core/services.js";
import type { SchedulerState } from "../core/state.js";

/** What the steps of one cycle share. */
export interface Cycle {
  services: Services;
  state: SchedulerState;
  queue: Queue;
  /** It counts, by node, the bookings that lost a race. It is carried from one cycle to the next. */
  lostBookings: Map<string, number>;
  /** The inbox entries that have been dealt with. */
  done: Pick<InboxContent, "waiters" | "outcomes">;
  /** The cycle lost a race or left work over, so another is due even if nobody asks for one. */
  unfinished: boolean;
}
