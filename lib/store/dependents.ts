import type { JobRef } from "../model/execution.js";
import type { Key, Table } from "./table.js";

const keyOf = ({ job, round }: JobRef, dependent: string): Key => ({
  pk: `AFTER#${job}#${round}`,
  sk: dependent,
});

/** Lists, for each unfinished round of a job, the jobs that wait for it to end. */
export class Dependents {
  constructor(private readonly table: Table) {}

  async add(awaited: JobRef, dependent: string): Promise<void> {
    await this.table.put({ ...keyOf(awaited, dependent) });
  }

  async remove(awaited: JobRef, dependent: string): Promise<void> {
    await this.table.delete(keyOf(awaited, dependent));
  }

  async first(awaited: JobRef, limit: number): Promise<string[]> {
    return (await this.table.query({ pk: keyOf(awaited, "").pk, limit })).map(({ sk }) => sk);
  }
}
