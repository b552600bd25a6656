import type { z } from "zod";
import { InputError, quote } from "../../model/errors.js";
import * as fields from "../../model/fields.js";
import { mebibytes, seconds } from "../../model/units.js";
import type { Directives, Warn } from "./directives.js";
import { compile, type Expression, type Scope } from "./expressions.js";
import { toQuantity, Unreadable, type Value } from "./values.js";

export function writeSize(size: number): string {
  return size > 0 && size % 1024 === 0 ? `${size / 1024} GB` : `${size} MB`;
}

export function writeDuration(time: number): string {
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

/** This is what a block's expressions can refer to, besides the block's own directives. */
export interface Surroundings {
  /** These are the file's `params` and other variables, by their dotted names. */
  variables: Map<string, Value>;
  everyProcess: Directives;
}

/** These are the properties of `task` that change from one attempt to the next, such as `attempt` and `exitStatus`. */
export type TaskState = Record<string, Value>;

/** A reader evaluates a block's directives, and remembers which have been read so that it can warn about the rest. */
export class DirectiveReader {
  private readonly unread: Set<string>;
  private readonly compiled = new Map<string, Expression>();
  private readonly evaluating = new Set<string>();

  constructor(
    private readonly directives: Directives,
    private readonly surroundings: Surroundings,
    private readonly warn: Warn,
  ) {
    this.unread = new Set(directives.keys());
  }

  has(name: string): boolean {
    return this.directives.has(name);
  }

  isLiteral(name: string): boolean {
    return "literal" in (this.directives.get(name) ?? {});
  }

  /** Reads a directive that has one value for all attempts. An invalid literal is an error. */
  take<Result>(name: string, schema: z.ZodType<Result>): Result | undefined {
    const directive = this.directives.get(name);
    return this.takeWith(name, (valueAt) => {
      const value = valueAt({});
      if (value === null) return undefined;
      // `accelerator` and `disk` may be a map, in which `request` is the amount.
      const amount = value instanceof Map ? value.get("request") : value;
      const { data, error } = schema.safeParse(Array.isArray(amount) ? amount.map(String) : String(amount));
      if (!error) return data;
      const fault = `cannot be ${quote(String(amount))}: ${error.issues[0]?.message}`;
      throw this.isLiteral(name)
        ? new InputError([{ ...directive?.place, message: `${name} ${fault}` }])
        : new Unreadable(fault);
    });
  }

  /** Lets `read` evaluate a directive as often as it needs. If that fails, this warns and returns `undefined`. */
  takeWith<Result>(name: string, read: (valueAt: (task: TaskState) => Value) => Result): Result | undefined {
    if (!this.has(name)) return undefined;
    this.unread.delete(name);
    try {
      return read((task) => this.evaluate(name, task) ?? null);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      this.warnAbout(name, `${name} is not carried over, because it ${error.message}`);
      return undefined;
    }
  }

  /** Marks a literal as read if it passes a test, and returns whether it did. */
  takeIf(name: string, test: (literal: string | string[]) => boolean): boolean {
    const directive = this.directives.get(name);
    return !!directive && "literal" in directive && test(directive.literal) && this.unread.delete(name);
  }

  warnAbout(name: string, message: string): void {
    const directive = this.directives.get(name);
    if (directive) this.warn(directive.place, message);
  }

  warnAboutUnread(): void {
    for (const name of this.unread) this.warnAbout(name, `${name} is not carried over`);
  }

  private evaluate(name: string, task: TaskState): Value | undefined {
    const directive = this.directives.get(name) ?? this.surroundings.everyProcess.get(name);
    if (!directive || "literal" in directive) return directive?.literal;
    if (this.evaluating.has(name)) throw new Unreadable(`uses task.${name}`);
    const expression = this.compiled.get(name) ?? compile(directive.expression);
    this.compiled.set(name, expression);
    this.evaluating.add(name);
    try {
      return expression(this.scopeFor(task));
    } finally {
      this.evaluating.delete(name);
    }
  }

  private scopeFor(task: TaskState): Scope {
    return (name) => {
      if (this.surroundings.variables.has(name)) return this.surroundings.variables.get(name);
      const property =
        /^(?:task|process)\.(.+)$/.exec(name)?.[1] ?? (name === "maxRetries" ? name : undefined);
      if (property === undefined) return undefined;
      if (Object.hasOwn(task, property)) return task[property];
      const value = this.evaluate(property, task);
      if (value !== undefined) return typed(property, value);
      return property.startsWith("ext.") ? null : undefined;
    };
  }
}

/** A literal is kept as text, so it gets its type back when another directive refers to it. */
function typed(name: string, value: Value): Value {
  if (Array.isArray(value)) return value.map((element) => typed(name, element));
  if (typeof value !== "string") return value;
  if (name === "memory" || name === "time") return toQuantity(value, name === "memory" ? "B" : "s");
  return /^\d+$/.test(value) ? Number(value) : value;
}
