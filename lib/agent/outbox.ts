import type { Ended, Sync } from "../model/agent-protocol.js";
import type { AttemptResult } from "./journal.js";

type Chunk = Sync["logs"][number];
export type ReportBatch = Pick<Sync, "ended" | "logs">;

/** A request may hold 1 MB. This limit leaves space for the lists of running and reported attempts. */
const MAX_BATCH_BYTES = 700_000;

/** Holds the results and log chunks that the scheduler has not yet acknowledged. */
export class Outbox {
  private readonly chunks = new Set<Chunk>();
  private readonly results = new Map<string, Ended>();

  get isEmpty(): boolean {
    return this.chunks.size === 0 && this.results.size === 0;
  }

  get ended(): Ended[] {
    return [...this.results.values()];
  }

  has(id: string): boolean {
    return this.results.has(id);
  }

  addLogs(id: string, chunks: AttemptResult["logs"]): void {
    // Only the newest tail is kept, so an outage cannot pile them up.
    if (chunks.some((chunk) => chunk.tail)) {
      for (const old of this.chunks) if (old.id === id && old.tail) this.chunks.delete(old);
    }
    for (const chunk of chunks) this.chunks.add({ ...chunk, id });
  }

  logsOf(id: string): Chunk[] {
    return [...this.chunks].filter((chunk) => chunk.id === id);
  }

  addEnded(ended: Ended): void {
    this.results.set(ended.id, ended);
  }

  /**
   * Returns as much as one request holds. In a `sync`, a result follows its log, so that whoever sees the
   * attempt end can read the whole log. In a `join`, results go first, because the scheduler marks every
   * attempt that a `join` leaves out as lost.
   */
  nextBatch(call: "join" | "sync"): ReportBatch {
    const { ended } = this;
    const inOrder =
      call === "join" ? ended : ended.flatMap((result) => [...this.logsOf(result.id), result] as const);
    const batch: ReportBatch = { ended: [], logs: [] };
    let bytes = 0;
    for (const piece of new Set([...inOrder, ...this.chunks])) {
      bytes += "data" in piece ? piece.data.length + 300 : Buffer.byteLength(JSON.stringify(piece));
      if (bytes > MAX_BATCH_BYTES) break;
      if ("data" in piece) batch.logs.push(piece);
      else batch.ended.push(piece);
    }
    return batch;
  }

  acknowledge({ ended, logs }: ReportBatch): void {
    for (const chunk of logs) this.chunks.delete(chunk);
    for (const { id } of ended) this.results.delete(id);
  }
}
