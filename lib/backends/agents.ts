import { InputError } from "../model/errors.js";
import type { LogPage } from "../model/report.js";
import type { TaskAttempt } from "../model/task.js";
import { hasEnded } from "../model/task.js";
import type { Logs } from "../store/logs.js";
import type { Backend } from "./backend.js";

/** Agents send their output with their calls, and it is kept in the table. */
export class Agents implements Backend {
  constructor(private readonly logs: Logs) {}

  /**
   * The cursor holds two offsets: the start of the last chunk read, because that chunk may still grow, and the first
   * unread byte.
   */
  async readLog(attempt: TaskAttempt, after = "0-0"): Promise<LogPage> {
    if (!/^\d{1,15}-\d{1,15}$/.test(after))
      throw new InputError([{ path: ["after"], message: "pass an earlier page's next" }]);
    let [from = 0, position = 0] = after.split("-").map(Number);
    const pieces: LogPage["pieces"] = [];
    for (const { offset, data } of await this.logs.read(attempt.id, from)) {
      const unread = Buffer.from(data).subarray(Math.max(0, position - offset));
      if (unread.length === 0) continue;
      pieces.push({ cutBytes: Math.max(0, offset - position), data: unread.toString("base64") });
      [from, position] = [offset, offset + data.length];
    }
    // The log of an ended attempt is complete, because an agent sends its last chunk before it reports the end, and
    // the attempt was read before the chunks.
    return { attempt: attempt.number, pieces, next: `${from}-${position}`, complete: hasEnded(attempt) };
  }

  /** Returns the output from its last cut on. */
  async logTail(attemptId: string): Promise<Buffer> {
    let [parts, position]: [Uint8Array[], number] = [[], 0];
    for (const { offset, data } of await this.logs.read(attemptId, 0)) {
      parts = offset > position ? [data] : [...parts, data.subarray(position - offset)];
      position = Math.max(position, offset + data.length);
    }
    return Buffer.concat(parts);
  }
}
