import type { FleetSummary } from "../model/load.js";
import { DIMENSIONS } from "../model/resources.js";
import { deserialize, serialize } from "./documents.js";
import type { Key, Table } from "./table.js";

type Stored = Omit<FleetSummary, "config">;

const KEY: Key = { pk: "FLEET", sk: "SUMMARY" };
/**
 * Only tens of thousands of nodes that all differ reach this size. The summary is then removed, and readers use the
 * ledgers.
 */
const MAX_BYTES = 300_000;

/** The dispatcher keeps a summary of the nodes here, so that the steps of a task need not read their ledgers. */
export class FleetSummaries {
  constructor(private readonly table: Table) {}

  async get(): Promise<Stored | undefined> {
    const item = await this.table.get(KEY);
    return item && deserialize(item.data, { read: reviveUnlimited });
  }

  async put({ configVersion, nodes }: Stored): Promise<void> {
    const data = serialize({ configVersion, nodes });
    await (data.length <= MAX_BYTES ? this.table.put({ ...KEY, data }) : this.remove());
  }

  async remove(): Promise<void> {
    await this.table.delete(KEY);
  }
}

/** A platform may have no limit on a resource, and JSON writes that as null. */
function reviveUnlimited(stored: Stored): Stored {
  for (const { capacity, largest } of stored.nodes) {
    for (const amounts of [capacity, largest])
      for (const dimension of DIMENSIONS) amounts[dimension] ??= Infinity;
  }
  return stored;
}
