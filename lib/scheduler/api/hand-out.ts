// Chooses which of a node's pending attempts go into one reply, which Lambda limits in size.
import { pMapIterable } from "p-map";
import type { Assignment, Orders } from "../../model/agent-protocol.js";
import { parseAttemptId } from "../../model/execution.js";
import type { Booking } from "../../model/ledger.js";
import { bodyBytes } from "../../model/payload-limits.js";
import { formatMiB, MIB } from "../../model/units.js";
import { reportEnd } from "../core/attempts.js";
import type { Services } from "../core/services.js";

/** Once a reply holds this much, it takes only small assignments. A short reply gets its stops to the agent sooner. */
const FULL_BYTES = 2 * MIB;
const SMALL_BYTES = 16 * 1024;
/** This many assignments are prepared ahead of the one whose size is being measured. */
const MADE_AHEAD = 8;

interface Pending {
  /** These are the node's live attempts, whether or not its agent has taken them. */
  bookings: Booking[];
  taken: ReadonlySet<string>;
  maxBytes: number;
  /** Returns undefined for an attempt that it has ended instead. */
  assign(booking: Booking): Promise<Assignment | undefined>;
}

export async function handOut(
  services: Services,
  { bookings, taken, maxBytes, assign }: Pending,
): Promise<Pick<Orders, "start" | "more">> {
  const start: Assignment[] = [];
  const deferredJobs = new Set<string>();
  const make = async (booking: Booking): Promise<Assignment | undefined> => {
    if (deferredJobs.has(jobOf(booking))) return undefined;
    // A job that cannot be read must not keep other jobs' orders from the node. The next call tries it again.
    return assign(booking).catch((error: unknown) => {
      services.telemetry.warn("An attempt could not be handed to its agent", { attempt: booking.id, error });
      return undefined;
    });
  };

  let used = 0;
  for await (const assignment of pMapIterable(roundRobin(bookings, taken), make, {
    concurrency: MADE_AHEAD,
  })) {
    if (!assignment) continue;
    const bytes = bodyBytes(assignment);
    if (bytes > maxBytes) await refuse(services, assignment, bytes);
    else if (used + bytes > maxBytes || (used >= FULL_BYTES && bytes > SMALL_BYTES)) {
      deferredJobs.add(jobOf(assignment));
    } else {
      start.push(assignment);
      used += bytes;
    }
  }
  return { start, ...(deferredJobs.size > 0 && { more: true }) };
}

/** Returns the attempts that are not yet taken, so that each job gets its first before any job gets its second. */
function roundRobin(bookings: Booking[], taken: ReadonlySet<string>): Booking[] {
  const countByJob = new Map<string, number>();
  const nextRank = (booking: Booking): number => {
    const rank = countByJob.get(jobOf(booking)) ?? 0;
    countByJob.set(jobOf(booking), rank + 1);
    return rank;
  };
  for (const booking of bookings) if (taken.has(booking.id)) nextRank(booking);
  return bookings
    .filter(({ id }) => !taken.has(id))
    .map((booking) => ({ booking, rank: nextRank(booking) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ booking }) => booking);
}

function jobOf({ id }: { id: string }): string {
  return parseAttemptId(id).job;
}

/**
 * Fails an attempt whose assignment does not fit in a reply. Each part of an assignment has its own limit, but a
 * job and a configuration that reach several of those limits at once can still be too large.
 */
async function refuse(services: Services, { id }: Assignment, bytes: number): Promise<void> {
  const detail =
    `its command, shell, variables, items, secrets and volumes take ${formatMiB(Math.ceil(bytes / MIB))} ` +
    "in a reply to its agent, and a reply holds less than 6 MB";
  await reportEnd(services, id, {
    endedAt: services.now(),
    observed: "launch-failed",
    permanent: true,
    detail,
  });
}
