import { appendFileSync, renameSync, statSync } from "node:fs";

const MAX_FILE_BYTES = 8 * 1024 * 1024;
const GATHER_MS = 200;

/** Keeps what the functions print in a file, with one older file beside it. */
export class FunctionLog {
  bytes = 0;
  private pending = "";
  private timer?: NodeJS.Timeout;

  constructor(private readonly path: string) {}

  write(text: string): void {
    this.bytes += Buffer.byteLength(text);
    this.pending += text;
    if (this.pending.length > MAX_FILE_BYTES / 8) this.flush();
    else this.timer ??= setTimeout(() => this.flush(), GATHER_MS).unref();
  }

  flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    const text = Buffer.from(this.pending).subarray(-MAX_FILE_BYTES);
    this.pending = "";
    if (text.length === 0) return;
    try {
      const size = statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
      if (size + text.length > MAX_FILE_BYTES) renameSync(this.path, `${this.path}.1`);
      appendFileSync(this.path, text, { mode: 0o600 });
    } catch {
      // Losing log lines is no reason to stop work. The database reports a full disk.
    }
  }
}
