import { closeSync, constants, mkdtempSync, openSync, readSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MIB } from "../model/units.js";
import { execute } from "./system.js";

const BATCH = 32;
/** A task that prints faster than 40 MiB a second is made to wait, so that it cannot take the agent's CPU. */
const THROTTLE = { bytes: 2 * MIB, ms: 50 };
/** Linux lets a pipe hold at most this much. */
const LARGEST_PIPE_BYTES = MIB;

interface Ends {
  readFd: number;
  writeFd: number;
}

export interface Pipe {
  writeFd: number;
  /** Delivers what is still in the pipe, without waiting for its writers to exit. */
  close(): void;
}

const readBuffer = Buffer.alloc(64 * 1024);

/**
 * Provides real pipes. Node gives a child sockets, which Linux cannot reopen, so `echo >/dev/stderr` would
 * fail. Node cannot make a pipe itself, so mkfifo makes them in batches, and they are then opened and
 * unlinked.
 */
export class Pipes {
  private readonly spare: Ends[] = [];
  private making: Promise<void> | undefined;

  /** The bytes given to `onData` are valid only until it returns. */
  async open(onData: (data: Buffer) => void): Promise<Pipe> {
    for (;;) {
      const ends = this.spare.pop();
      if (ends) return listen(ends, onData);
      this.making ??= this.makeBatch().finally(() => {
        this.making = undefined;
      });
      await this.making;
    }
  }

  close(): void {
    for (const fd of this.spare.splice(0).flatMap(Object.values)) closeSync(fd);
  }

  private async makeBatch(): Promise<void> {
    const folder = mkdtempSync(join(tmpdir(), "drover-pipes-"));
    try {
      const paths = Array.from({ length: BATCH }, (_, index) => join(folder, String(index)));
      await execute("mkfifo", paths);
      for (const path of paths) {
        const readFd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
        this.spare.push({ readFd, writeFd: openSync(path, constants.O_WRONLY) });
      }
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }
}

function listen({ readFd, writeFd }: Ends, onData: (data: Buffer) => void): Pipe {
  let sincePause = 0;
  let resuming: NodeJS.Timeout | undefined;
  const callback = (length: number): boolean => {
    onData(readBuffer.subarray(0, length));
    sincePause += length;
    if (sincePause < THROTTLE.bytes) return true;
    sincePause = 0;
    resuming = setTimeout(() => socket.resume(), THROTTLE.ms);
    return false;
  };
  const options = { fd: readFd, writable: false, onread: { buffer: readBuffer, callback } };
  const socket = new Socket(options);
  socket.resume();
  return {
    writeFd,
    close(): void {
      clearTimeout(resuming);
      closeSync(writeFd);
      for (let drained = 0, length = 1; length > 0 && drained < LARGEST_PIPE_BYTES; drained += length) {
        length = readAvailable(readFd);
        onData(readBuffer.subarray(0, length));
      }
      socket.destroy();
    },
  };
}

function readAvailable(fd: number): number {
  try {
    return readSync(fd, readBuffer);
  } catch {
    // The pipe is empty, and a process outside the attempt holds its other end.
    return 0;
  }
}
