import type { HandlerName } from "../../../lib/model/environment.js";

const UNIT_BYTES = { read: 4096, write: 1024 };

/** Counts what the handlers use, and nothing that the simulated services around them do. */
export class Meter {
  /** The names are `cpuMs:HANDLER`, `readUnits:HANDLER` and `writeUnits:HANDLER`. */
  readonly byHandler: Record<string, number> = {};
  /** The units are counted by partition key. */
  readonly byPartition = { read: new Map<string, number>(), write: new Map<string, number>() };
  private running?: { handler: HandlerName; since: number };

  /** Bills a consistent read or a write of so many bytes. Even one that finds nothing costs a unit. */
  bill(handler: HandlerName, kind: "read" | "write", pk: string, bytes: number): void {
    const units = Math.max(1, Math.ceil(bytes / UNIT_BYTES[kind]));
    this.add(`${kind}Units:${handler}`, units);
    this.byPartition[kind].set(pk, (this.byPartition[kind].get(pk) ?? 0) + units);
  }

  /** Only one timer fires at a time, so all processor time until `pause` belongs to this handler. */
  resume(handler: HandlerName): void {
    this.running ??= { handler, since: cpuMs() };
  }

  pause(): void {
    if (this.running) this.add(`cpuMs:${this.running.handler}`, cpuMs() - this.running.since);
    this.running = undefined;
  }

  private add(name: string, amount: number): void {
    this.byHandler[name] = (this.byHandler[name] ?? 0) + amount;
  }
}

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}
