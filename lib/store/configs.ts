import type { StoredConfig } from "../model/config.js";
import { InputError } from "../model/errors.js";
import { Documents, serialize } from "./documents.js";
import type { Key, Table } from "./table.js";

/** In the dispatcher's inbox, so that each pass has the newest at no further call. */
export const CONFIG_KEY: Key = { pk: "INBOX", sk: "CONFIG" };

const MAX_KILOBYTES = 300;

export class Configs {
  private readonly documents: Documents<StoredConfig>;

  constructor(table: Table) {
    this.documents = new Documents(table);
  }

  async get(): Promise<StoredConfig | undefined> {
    return (await this.documents.read(CONFIG_KEY))?.value;
  }

  change(change: (stored: StoredConfig | undefined) => StoredConfig): Promise<StoredConfig> {
    return this.documents.change(CONFIG_KEY, change);
  }
}

export function checkStorable(document: unknown): void {
  if (serialize(document).length > MAX_KILOBYTES * 1024) {
    throw new InputError(
      `the configuration and its scripts are past the limit of ${MAX_KILOBYTES} KB, compressed`,
    );
  }
}
