import type { JobRef } from "../model/execution.js";
import type { Key, Table } from "./table.js";

const KEY: Key = { pk: "SWEEPER", sk: "SWEPT" };

export interface Sweep {
  /** This is how a silent sweeper is noticed. */
  at: number;
  /** The last job entry that the sweep checked, after which the next one goes on. */
  checkedUpTo?: JobRef;
}

/** Records the last sweep that finished. */
export class Sweeps {
  constructor(private readonly table: Table) {}

  async last(): Promise<Sweep | undefined> {
    return (await this.table.get(KEY)) as Sweep | undefined;
  }

  async record(sweep: Sweep): Promise<void> {
    await this.table.put({ ...KEY, ...sweep });
  }
}
