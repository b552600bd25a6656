import type { TaskRef } from "../../../model/execution.js";
import { parseAttemptId, taskId } from "../../../model/execution.js";
import type { Booking, Ledger } from "../../../model/ledger.js";
import type { Services } from "../services.js";

/**
 * The dispatcher gets no notice when an attempt starts. So it reads the ledger of an unstarted attempt again after
 * this long, and then at doubling intervals.
 */
const LOOK_FOR_START_MS = 1000;

interface CachedLedger {
  ledger: Ledger;
  /** The ledger is read again from this time on. */
  staleAt: number;
}

/** Only the dispatcher adds bookings, so a ledger that is out of date shows too little free capacity, never too much. */
export class LedgerCache {
  readonly bookings = new Map<string, Booking>();
  private readonly ledgers = new Map<string, CachedLedger>();
  private readonly stale = new Set<string>();

  constructor(
    private readonly services: Services,
    private readonly onRelease: (booking: Booking) => void,
  ) {}

  all(): Ledger[] {
    return [...this.ledgers.values()].map(({ ledger }) => ledger);
  }

  /** Returns how many ledgers it read. */
  async load(): Promise<number> {
    const ledgers = await this.services.store.ledgers.all();
    for (const ledger of ledgers) this.set(ledger.name, ledger);
    this.stale.clear();
    return ledgers.length;
  }

  invalidate(name: string): void {
    this.stale.add(name);
  }

  /** Invalidates the ledgers on which any of these tasks is booked. */
  invalidateFor(tasks: TaskRef[]): void {
    if (tasks.length === 0) return;
    const ids = new Set(tasks.map(taskId));
    for (const { id, ledger } of this.bookings.values())
      if (ids.has(taskId(parseAttemptId(id)))) this.invalidate(ledger);
  }

  /** Reads the stale ledgers again, and returns how many there were. */
  async refresh(): Promise<number> {
    const now = this.services.now();
    for (const [name, { staleAt }] of this.ledgers) if (staleAt <= now) this.invalidate(name);
    const names = [...this.stale];
    const found = new Map((await this.services.store.ledgers.getMany(names)).map((one) => [one.name, one]));
    for (const name of names) this.set(name, found.get(name));
    this.stale.clear();
    return names.length;
  }

  set(name: string, ledger: Ledger | undefined): void {
    const before = this.ledgers.get(name)?.ledger.bookings ?? [];
    for (const { id } of before) if (this.bookings.get(id)?.ledger === name) this.bookings.delete(id);
    const now = this.services.now();
    let staleAt = Infinity;
    for (const booking of ledger?.bookings ?? []) {
      this.bookings.set(booking.id, booking);
      if (booking.startedAt === undefined)
        staleAt = Math.min(staleAt, now + Math.max(LOOK_FOR_START_MS, now - booking.bookedAt));
    }
    if (ledger) this.ledgers.set(name, { ledger, staleAt });
    else this.ledgers.delete(name);
    for (const booking of before) if (!this.bookings.has(booking.id)) this.onRelease(booking);
  }
}
