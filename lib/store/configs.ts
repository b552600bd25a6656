import type { StoredConfig } from "../model/config.js";
import { InputError } from "../model/errors.js";
import { Documents, serialize } from "./documents.js";
import type { Key, Table } from "./table.js";

const CONFIG_KEY: Key = { pk: "INBOX", sk: "CONFIG" };
const drainKey = (cluster: string): Key => ({ pk: "INBOX", sk: `DRAINING#${cluster}` });

const MAX_KILOBYTES = 300;

export class Configs {
  private readonly documents: Documents<StoredConfig>;

  constructor(private readonly table: Table) {
    this.documents = new Documents(table);
  }

  async get(): Promise<StoredConfig | undefined> {
    return (await this.documents.read(CONFIG_KEY))?.value;
  }

  change(change: (stored: StoredConfig | undefined) => StoredConfig): Promise<StoredConfig> {
    return this.documents.change(CONFIG_KEY, change);
  }

  async drainingClusters(): Promise<string[]> {
    const { pk, sk: prefix } = drainKey("");
    return (await this.table.query({ pk, prefix })).map(({ cluster }) => String(cluster));
  }

  async setDraining(cluster: string, draining: boolean): Promise<void> {
    await (draining
      ? this.table.put({ ...drainKey(cluster), cluster })
      : this.table.delete(drainKey(cluster)));
  }
}

export function checkStorable(document: unknown): void {
  if (serialize(document).length > MAX_KILOBYTES * 1024) {
    throw new InputError(
      `the configuration and its scripts are past the limit of ${MAX_KILOBYTES} KB, compressed`,
    );
  }
}
