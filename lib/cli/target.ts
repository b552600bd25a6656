import { type CommonFlags, DEFAULT_STATE } from "./command.js";
import { oneLine } from "./text.js";

export const JOB_HELP = "a job's id or its start, a job's name, or last";
export const TARGET_HELP = "a group, or tasks as GROUP:INDEX, GROUP:3-9 or GROUP=ITEMS";

export interface Scope {
  job: string;
  group?: string;
  index?: number;
}

/** A group's name may hold colons too, so only a last number is an index. The scheduler reads the other forms. */
export function scopeOf(job: string, target: string | undefined): Scope {
  const [, group, index] = /^(.+):(0|[1-9]\d{0,8})$/s.exec(target ?? "") ?? [];
  return group === undefined ? { job, group: target } : { job, group, index: Number(index) };
}

export function taskName({ group, index }: { group: string; index: number }): string {
  return `${oneLine(group)}:${index}`;
}

export function shellWord(word: string): string {
  // Control characters are printed as escapes, which a shell reads back only inside $'…'.
  if (oneLine(word) !== word) return `$'${oneLine(word.replace(/[\\']/g, "\\$&"))}'`;
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** Returns a command to suggest. It can be pasted as it is, and reaches the same scheduler. */
export function commandLine({ state, stack, endpoint }: CommonFlags, ...words: string[]): string {
  const where =
    stack !== undefined
      ? ["--stack", stack]
      : endpoint !== undefined
        ? ["--endpoint", endpoint]
        : state === (process.env.DROVER_STATE || DEFAULT_STATE)
          ? []
          : ["--state", state];
  return ["drover", ...words, ...where].map(shellWord).join(" ");
}

/** Returns a command to suggest for a job or a part of it. A name that starts with a dash goes after `--`. */
export function commandLineFor(
  flags: CommonFlags,
  verb: string,
  job: string,
  target: string | undefined,
): string {
  if (target?.startsWith("-")) return `${commandLine(flags, verb, job)} -- ${shellWord(target)}`;
  return commandLine(flags, verb, job, ...(target === undefined ? [] : [target]));
}
