import type { z } from "zod";
import { InputError, quote } from "../../model/errors.js";
import * as fields from "../../model/fields.js";
import { mebibytes, seconds } from "../../model/units.js";
import type { Directives, Warn } from "./directives.js";

export function writeSize(size: number): string {
  return size > 0 && size % 1024 === 0 ? `${size / 1024} GB` : `${size} MB`;
}

function writeDuration(time: number): string {
  return time % 3600 === 0 ? `${time / 3600}h` : time % 60 === 0 ? `${time / 60}m` : `${time}s`;
}

/** These schemas check each resource as Drover does, and write it back as a configuration spells it. */
export const AMOUNTS = {
  cpus: fields.cpus,
  memory: fields.memory.transform(writeSize),
  time: fields.duration.transform(writeDuration),
  disk: mebibytes.transform(writeSize),
};

/** Returns whether an operand is zero, with or without a unit. */
export function isZero(text: unknown): boolean {
  return Number(text) === 0 || mebibytes.safeParse(text).data === 0 || seconds.safeParse(text).data === 0;
}

/** A reader remembers which of a block's directives have been read, so that it can warn about the rest. */
export class DirectiveReader {
  private readonly unread: Directives;

  constructor(
    private readonly directives: Directives,
    private readonly file: string,
    private readonly warn: Warn,
  ) {
    this.unread = new Map(directives);
  }

  has(name: string): boolean {
    return this.directives.has(name);
  }

  /** Reads a directive. A value that only Groovy could compute gives a warning, and an invalid constant is an error. */
  take<Value>(name: string, schema: z.ZodType<Value>): Value | undefined {
    const directive = this.directives.get(name);
    if (!directive) return undefined;
    const { value, line } = directive;
    this.unread.delete(name);
    if (value === undefined) {
      this.warnAbout(
        name,
        `${name} is a closure or an expression, which is not run, so it is not carried over`,
      );
      return undefined;
    }
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    const message = `${name} cannot be ${quote(String(value))}: ${result.error.issues[0]?.message}`;
    throw new InputError([{ file: this.file, line, message }]);
  }

  /** Marks a directive as read if its value passes a test, and returns whether it did. */
  takeIf(name: string, test: (value: string | string[]) => boolean): boolean {
    const value = this.directives.get(name)?.value;
    return value !== undefined && test(value) && this.unread.delete(name);
  }

  warnAbout(name: string, message: string): void {
    this.warn(this.directives.get(name)?.line, message);
  }

  warnAboutUnread(): void {
    for (const name of this.unread.keys()) this.warnAbout(name, `${name} is not carried over`);
  }
}
