import { StringDecoder } from "node:string_decoder";
import { cutMark } from "../client/terminal.js";
import type { LogPage } from "../model/report.js";
import { taskName } from "./target.js";
import { forTerminal } from "./text.js";

export interface LogSource {
  group: string;
  index: number;
  attempt: number;
}

export interface LogSink {
  /**
   * Writes a page of output. `source` is the same object each time for one attempt. Returns false once nobody is
   * reading.
   */
  take(source: LogSource, pieces: LogPage["pieces"], headed: boolean): Promise<boolean>;
}

const NEWLINE = 0x0a;

/** Passes bytes through to a file or a pipe, and shows control characters as text on a terminal. */
export function printLogs(stream: NodeJS.WritableStream & { isTTY?: boolean } = process.stdout): LogSink {
  const decoder = new StringDecoder();
  let current: LogSource | undefined;
  let midLine = false;
  return {
    take(source, pieces, headed): Promise<boolean> {
      if (pieces.length === 0) return Promise.resolve(true);
      const heading = `==> ${taskName(source)}, attempt ${source.attempt} <==\n`;
      const gap = (midLine ? "\n" : "") + (current ? "\n" : "");
      const bytes = Buffer.concat([
        Buffer.from(headed && source !== current ? gap + heading : ""),
        ...pieces.map(bytesOf),
      ]);
      current = source;
      if (bytes.length > 0) midLine = bytes.at(-1) !== NEWLINE;
      const chunk = stream.isTTY ? forTerminal(decoder.write(bytes).replace(/\r\n?/g, "\n"), false) : bytes;
      return new Promise((resolve) => stream.write(chunk, (error) => resolve(!error)));
    },
  };
}

export function collectLogs(): LogSink & { logs(): (LogSource & { text: string; cutBytes: number })[] } {
  const collected = new Map<LogSource, LogPage["pieces"]>();
  return {
    async take(source, pieces): Promise<boolean> {
      collected.set(source, [...(collected.get(source) ?? []), ...pieces]);
      return true;
    },
    logs: () =>
      [...collected].map(([{ group, index, attempt }, pieces]) => ({
        group,
        index,
        attempt,
        text: Buffer.concat(pieces.map(bytesOf)).toString(),
        cutBytes: pieces.reduce((sum, { cutBytes }) => sum + cutBytes, 0),
      })),
  };
}

export function bytesOf({ cutBytes, data }: LogPage["pieces"][number]): Buffer {
  const mark = cutBytes > 0 ? cutMark(cutBytes) : "";
  return Buffer.concat([Buffer.from(mark), Buffer.from(data, "base64")]);
}
