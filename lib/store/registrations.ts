import type { Retention } from "./retention.js";
import type { Table } from "./table.js";

/** A claim lasts long enough for its holder to register a definition, and for the platform to show it. */
const CLAIM_MS = 10_000;

/** Lets one launch of a burst register the task or job definition that they all need. */
export class Registrations {
  constructor(
    private readonly table: Table,
    private readonly retention: Retention,
  ) {}

  claim(name: string, now: number): Promise<boolean> {
    const item = { pk: `DEFINITION#${name}`, sk: "CLAIM", until: now + CLAIM_MS };
    return this.table.put({ ...item, expiresAt: this.retention.fromNow() }, [{ path: "until", atMost: now }]);
  }
}
