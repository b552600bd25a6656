import type { LogChunk } from "../model/agent-protocol.js";
import { parseAttemptId } from "../model/execution.js";
import type { Retention } from "./retention.js";
import type { Table } from "./table.js";
import { taskPartition } from "./tasks.js";

export interface StoredChunk {
  offset: number;
  data: Uint8Array;
}

const prefixOf = (attemptId: string): string => `LOG#${attemptId}#`;
/** These keys sort by offset, and before the key of the tail. */
const headKey = (offset: number): string => String(offset).padStart(12, "0");
const TAIL = "TAIL";

/** Stores the output that agents send for each attempt: its start, chunk by chunk, and its latest tail. */
export class Logs {
  constructor(
    private readonly table: Table,
    private readonly retention: Retention,
  ) {}

  async put(attemptId: string, { offset, data, tail }: LogChunk): Promise<void> {
    const bytes = Buffer.from(data, "base64");
    const end = offset + bytes.length;
    const key = {
      pk: taskPartition(parseAttemptId(attemptId)),
      sk: prefixOf(attemptId) + (tail ? TAIL : headKey(offset)),
    };
    const item = { ...key, offset, end, data: bytes, expiresAt: this.retention.fromNow() };
    // A chunk that arrives late must not replace one that reaches further.
    await this.table.put(item, [{ path: "end", atMost: end }]);
  }

  /** Returns the chunks from offset `from` on, and then the tail. */
  async read(attemptId: string, from: number): Promise<StoredChunk[]> {
    const prefix = prefixOf(attemptId);
    const pk = taskPartition(parseAttemptId(attemptId));
    const items = await this.table.query({ pk, between: [prefix + headKey(from), prefix + TAIL] });
    return items.map(({ offset, data }) => ({ offset: Number(offset), data: data as Uint8Array }));
  }
}
