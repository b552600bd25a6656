import type { RequestOf, ResponseOf } from "../../../model/routes.js";
import { mergeUsageRows, type UsageBy, type UsageRow } from "../../../model/usage.js";

export const PERIODS = { "24 hours": ["hour", 24], "7 days": ["day", 7], "30 days": ["day", 30] } as const;
export type Period = keyof typeof PERIODS;

export interface Interval {
  since: Date;
  until: Date;
}

export interface IntervalUsage extends Interval {
  rows: UsageRow[];
}

type Call = (name: "usage", request: RequestOf<"usage">) => Promise<ResponseOf<"usage">>;

/** Returns the period's hours, as the scheduler keeps them, or its days in the local calendar. The last holds `now`. */
export function intervalsOf(period: Period, now: Date): Interval[] {
  const [unit, length] = PERIODS[period];
  const startAfter = (steps: number): Date =>
    unit === "day"
      ? new Date(now.getFullYear(), now.getMonth(), now.getDate() + steps)
      : new Date(new Date(now).setUTCHours(now.getUTCHours() + steps, 0, 0, 0));
  return Array.from({ length }, (_, at) => ({
    since: startAfter(at + 1 - length),
    until: startAfter(at + 2 - length),
  }));
}

export async function readUsage(call: Call, by: UsageBy, interval: Interval): Promise<IntervalUsage> {
  const request = { by, since: interval.since.toISOString(), until: interval.until.toISOString() };
  let rows: UsageRow[] = [];
  let after: string | undefined;
  do {
    const page = await call("usage", { ...request, after });
    [rows, after] = [mergeUsageRows([...rows, ...page.usage]), page.next];
  } while (after !== undefined);
  return { ...interval, rows };
}
