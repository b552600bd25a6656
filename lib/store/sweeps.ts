import type { Key, Table } from "./table.js";

const KEY: Key = { pk: "SWEEPER", sk: "SWEPT" };

/** When the sweeper last finished, which is how a silent one is noticed. */
export class Sweeps {
  constructor(private readonly table: Table) {}

  async last(): Promise<number | undefined> {
    return (await this.table.get(KEY))?.at as number | undefined;
  }

  async record(at: number): Promise<void> {
    await this.table.put({ ...KEY, at });
  }
}
