const DAY_SECONDS = 86_400;

/** A task ends before its job does. It is kept this much longer, so that the job's report stays whole. */
const TASK_GRACE_DAYS = 30;

/** Gives the times for the table's TTL attribute, in epoch seconds. */
export interface Retention {
  ofJob(endedAt: number): number;
  fromNow(): number;
}

export function retention(days: number, now: () => number): Retention {
  return {
    ofJob: (endedAt) => Math.floor(endedAt / 1000) + days * DAY_SECONDS,
    fromNow: () => Math.floor(now() / 1000) + (days + TASK_GRACE_DAYS) * DAY_SECONDS,
  };
}
