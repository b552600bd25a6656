import type { JobRef } from "../model/execution.js";
import type { Key, Table } from "./table.js";

const KEY: Key = { pk: "SWEEPER", sk: "SWEPT" };

export interface Sweep {
  /** `health` reports this time, which is how a sweeper that has stopped is noticed. */
  at: number;
  /** This is the last job entry that the sweep checked. The next sweep goes on after it. */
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
