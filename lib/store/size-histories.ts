import { createHash } from "node:crypto";
import type { GroupSpec, JobSpec } from "../model/job.js";
import type { SizeHistory } from "../model/size-history.js";
import { historyKey } from "../policy/sizing/learning.js";
import { Documents } from "./documents.js";
import type { Retention } from "./retention.js";
import { sizeHistorySpelling } from "./spellings.js";
import type { Key, Table } from "./table.js";

function keyOf(job: JobSpec, group: GroupSpec): Key {
  return {
    pk: `SIZES#${createHash("sha256").update(historyKey(job, group)).digest("base64url")}`,
    sk: "SIZES",
  };
}

/** Stores what has been learned of each group's memory. A group with `sizing: requested` costs no call here. */
export class SizeHistories {
  private readonly documents: Documents<SizeHistory>;

  constructor(table: Table, retention: Retention) {
    this.documents = new Documents(table, retention.fromNow, sizeHistorySpelling);
  }

  async get(job: JobSpec, group: GroupSpec): Promise<SizeHistory | undefined> {
    return group.sizing === "learned" ? (await this.documents.read(keyOf(job, group)))?.value : undefined;
  }

  async change(
    job: JobSpec,
    group: GroupSpec,
    change: (history: SizeHistory | undefined) => SizeHistory | undefined,
  ): Promise<SizeHistory | undefined> {
    return group.sizing === "learned" ? this.documents.change(keyOf(job, group), change) : undefined;
  }
}
