import {
  appendFileSync,
  closeSync,
  existsSync,
  openSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { z } from "zod";
import { endedSchema, logChunkSchema } from "../model/agent-protocol.js";
import { InputError } from "../model/errors.js";
import { MIB } from "../model/units.js";
import type { Leader } from "./process/tracker.js";

const FORMAT = 1;

export const ENGINES = ["podman", "docker"] as const;

const startRecordSchema = z.object({
  mark: z.string().regex(/^drover-[\da-f-]+$/),
  startedAt: z.number(),
  /** The machine's boot, outside which a pid means nothing. */
  machineBoot: z.string(),
  /** The folder that holds its cgroup. */
  cgroups: z.string().optional(),
  engine: z.enum(ENGINES).optional(),
});
/** Enough to find whatever an attempt left behind. */
export type StartRecord = z.infer<typeof startRecordSchema>;

const resultSchema = z.object({ ended: endedSchema, logs: z.array(logChunkSchema) });
export type AttemptResult = z.infer<typeof resultSchema>;

const lineSchema = z.object({
  id: z.string(),
  trace: startRecordSchema.optional(),
  leader: z.object({ pid: z.int().min(2), born: z.number().optional() }).optional(),
  result: resultSchema.optional(),
  forget: z.boolean().optional(),
});
export type JournalEntry = z.infer<typeof lineSchema>;

function parseJson(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/**
 * What this node has begun and not yet been thanked for, as lines appended to one file. It is never synced:
 * it has to outlive the agent, and a machine that loses power loses its attempts with it.
 */
export class Journal {
  private readonly entries = new Map<string, JournalEntry>();
  private fd: number;
  private appended = 0;
  private compactAt = MIB;

  constructor(private readonly path: string) {
    const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n").map(parseJson) : [];
    const format = z.object({ format: z.number() }).safeParse(lines[0]).data?.format ?? FORMAT;
    if (format > FORMAT) throw new InputError(`${path} was written by a newer Drover; upgrade this one`);
    for (const line of lines) {
      // A crash or a full disk can tear a line.
      const { data } = lineSchema.safeParse(line);
      if (data) this.apply(data);
    }
    this.fd = openSync(path, "a", 0o600);
    this.compact();
  }

  unacknowledged(): JournalEntry[] {
    return [...this.entries.values()];
  }

  /** Throws if it cannot be written, and then the attempt must not start. */
  begin(id: string, trace: StartRecord): void {
    this.write({ id, trace });
  }

  recordLeader(id: string, leader: Leader): void {
    this.writeIfPossible({ id, leader });
  }

  end(result: AttemptResult): void {
    this.writeIfPossible({ id: result.ended.id, result });
  }

  forget(id: string): void {
    this.writeIfPossible({ id, forget: true });
    if (this.appended > this.compactAt) this.compact();
  }

  close(): void {
    this.compact();
    closeSync(this.fd);
  }

  private apply(line: JournalEntry): void {
    if (line.forget) this.entries.delete(line.id);
    else this.entries.set(line.id, { ...this.entries.get(line.id), ...line });
  }

  private write(line: JournalEntry): void {
    this.apply(line);
    // The newline goes first, to part this line from a torn one.
    const text = `\n${JSON.stringify(line)}`;
    this.appended += text.length;
    appendFileSync(this.fd, text);
  }

  private writeIfPossible(line: JournalEntry): void {
    try {
      this.write(line);
    } catch {
      // On a full disk the result is still delivered from memory.
    }
  }

  private compact(): void {
    const text = [{ format: FORMAT }, ...this.entries.values()]
      .map((line) => JSON.stringify(line))
      .join("\n");
    this.appended = 0;
    this.compactAt = MIB + text.length;
    try {
      writeFileSync(`${this.path}.new`, text, { mode: 0o600 });
      renameSync(`${this.path}.new`, this.path);
    } catch {
      // The longer file says the same.
      return;
    }
    closeSync(this.fd);
    this.fd = openSync(this.path, "a");
  }
}
