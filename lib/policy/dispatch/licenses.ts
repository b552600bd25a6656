import type { LicenseReport } from "../../model/capacity-report.js";
import { getOrInsert } from "../../model/collections.js";
import type { Licenses } from "../../model/job.js";
import type { Snapshot } from "../../model/load.js";
import type { ChargeKind } from "./accounts.js";

/** Describes the licence that a request lacks. The seats in `promised` are kept for requests ahead of it. */
export interface LicenseShortage extends Record<ChargeKind, number> {
  code: "license";
  name: string;
  total: number;
  requested: number;
}

/** Counts the licences in use over all clusters. An attempt that is being stopped keeps its own until it has exited. */
export class LicenseTracker {
  isRemainderHeld = false;
  private readonly totals: ReadonlyMap<string, number>;
  private readonly usages = new Map<string, Record<ChargeKind, number>>();

  constructor({ config, nodes }: Pick<Snapshot, "config" | "nodes">) {
    this.totals = config.licenses;
    // With no licence in the configuration, every request for one is short whatever is held.
    if (this.totals.size === 0) return;
    for (const { running } of nodes) for (const { licenses } of running) this.charge(licenses, "held");
  }

  report(): LicenseReport[] {
    return [...this.totals].map(([name, total]) => ({ name, total, held: this.usageOf(name).held }));
  }

  shortageFor(licenses: Licenses | undefined, tasks = 1): LicenseShortage | undefined {
    for (const [name, requested] of licenses ? Object.entries(licenses) : []) {
      const [total, { held, promised }] = [this.totals.get(name) ?? 0, this.usageOf(name)];
      if (held + promised + requested * tasks > total)
        return { code: "license", name, total, held, promised, requested };
    }
    return undefined;
  }

  charge(licenses: Licenses | undefined, kind: ChargeKind, tasks = 1): void {
    if (licenses)
      for (const [name, count] of Object.entries(licenses)) this.usageOf(name)[kind] += count * tasks;
  }

  /** Keeps the free seats for a request that needs several. Smaller ones would otherwise take them for ever. */
  holdRemainder({ name, total, held, promised, requested }: LicenseShortage): void {
    if (requested > total || held + promised >= total) return;
    this.usageOf(name).promised = total - held;
    this.isRemainderHeld = true;
  }

  private usageOf(name: string): Record<ChargeKind, number> {
    return getOrInsert(this.usages, name, () => ({ held: 0, promised: 0 }));
  }
}
