import { type LogChunk, MAX_LOG_CHUNK_BYTES } from "../model/agent-protocol.js";

export const HEAD_BYTES = 256 * 1024;
export const TAIL_BYTES = 64 * 1024;

/** Each chunk is a write to the table, so an older attempt is flushed less often. */
function pauseMs(ageMs: number, shortestMs: number): number {
  return Math.max(shortestMs, Math.min(ageMs / 10, 60_000));
}

/** Keeps the start and the end of an attempt's output, in bounded memory. */
export class AttemptLog {
  private length = 0;
  private head: Buffer[] = [];
  private headTaken = 0;
  /** The buffer is twice the tail's size, so that old bytes are moved out now and then, and not at each write. */
  private tail: Buffer | undefined;
  private tailFill = 0;
  private tailTaken = HEAD_BYTES;
  private readonly due: { head: number; tail: number };

  constructor(private readonly since: number) {
    this.due = { head: since, tail: since };
  }

  /** Copies the bytes that it keeps, so the caller may reuse `data`. */
  append(data: Buffer): void {
    const headFree = Math.max(0, HEAD_BYTES - this.length);
    this.length += data.length;
    if (headFree > 0 && data.length > 0) this.head.push(Buffer.from(data.subarray(0, headFree)));
    const rest = data.subarray(headFree).subarray(-TAIL_BYTES);
    if (rest.length === 0) return;
    this.tail ??= Buffer.alloc(2 * TAIL_BYTES);
    if (this.tailFill + rest.length > this.tail.length) {
      this.tailFill = this.tail.copy(this.tail, 0, this.tailFill - TAIL_BYTES, this.tailFill);
    }
    this.tailFill += rest.copy(this.tail, this.tailFill);
  }

  /** Returns the new chunks, if it is time to send them. */
  takeDue(now: number): LogChunk[] {
    const head = now >= this.due.head ? this.takeHead() : [];
    const tail = now >= this.due.tail ? this.takeTail() : [];
    if (head.length > 0) this.due.head = now + pauseMs(now - this.since, 1000);
    if (tail.length > 0) this.due.tail = now + pauseMs(now - this.since, 10_000);
    return [...head, ...tail];
  }

  takeAll(): LogChunk[] {
    return [...this.takeHead(), ...this.takeTail()];
  }

  private takeHead(): LogChunk[] {
    const data = Buffer.concat(this.head);
    const chunks: LogChunk[] = [];
    for (let at = 0; at < data.length; at += MAX_LOG_CHUNK_BYTES) {
      const piece = data.subarray(at, at + MAX_LOG_CHUNK_BYTES);
      chunks.push({ offset: this.headTaken + at, data: piece.toString("base64"), tail: false });
    }
    this.head = [];
    this.headTaken += data.length;
    return chunks;
  }

  private takeTail(): LogChunk[] {
    if (!this.tail || this.length <= this.tailTaken) return [];
    this.tailTaken = this.length;
    const data = this.tail.subarray(0, this.tailFill).subarray(-TAIL_BYTES);
    return [{ offset: this.length - data.length, data: data.toString("base64"), tail: true }];
  }
}
