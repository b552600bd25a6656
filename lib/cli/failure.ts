import { CommanderError } from "commander";
import { UnreachableError } from "../client/errors.js";
import { StateFolderError } from "../embedded/errors.js";
import { InputError, type Problem } from "../model/errors.js";
import { EXIT } from "./command.js";
import { answer, say } from "./output.js";
import { statusAfter } from "./signals.js";
import { lines, paint } from "./text.js";

export interface Failure {
  error: string;
  message: string;
  problems?: readonly Problem[];
  remedy?: string;
}

/** Prints an error as text, and under `--json` as a document too. Returns its exit status. */
export function reportFailure(thrown: unknown, flags: { json?: boolean }): number {
  if (thrown instanceof CommanderError && thrown.exitCode === 0) return EXIT.done;
  const [status, failure] = classify(thrown);
  // Commander has already printed its own errors.
  if (!(thrown instanceof CommanderError)) {
    const messages = (failure.problems?.length ?? 0) > 1 ? failure.message.split("\n") : [failure.message];
    say(lines(...messages.map((message) => `${paint("red", "error:")} ${message}`), failure.remedy));
  }
  answer(flags, failure, () => "");
  return status;
}

/** Reports that a signal stopped the command before it had a result. */
export function reportInterruption(message: string, flags: { json?: boolean }, stopped: AbortSignal): void {
  say(message);
  answer(flags, { error: "Interrupted", message } satisfies Failure, () => "");
  process.exitCode = statusAfter(stopped);
}

/** Returns an error that is reported as this failure of another process was. */
export function errorOf(status: number, { error, message, problems, remedy = "" }: Failure): Error {
  const rebuilt =
    status === EXIT.badInput ? new InputError(problems ?? message) : new UnreachableError(message, remedy);
  return Object.assign(rebuilt, { name: error });
}

export function classify(thrown: unknown): [number, Failure] {
  const cause = thrown instanceof Error ? thrown : new Error(String(thrown));
  const { name: error, message } = cause;
  if (cause instanceof CommanderError) {
    const text = cause.code === "commander.help" ? "name a command" : message.replace(/^error: /, "");
    return [EXIT.badInput, { error: "InputError", message: text, problems: [{ message: text }] }];
  }
  if (cause instanceof InputError) return [EXIT.badInput, { error, message, problems: cause.problems }];
  if (cause instanceof UnreachableError) return [EXIT.unreachable, { error, message, remedy: cause.remedy }];
  // A system call's failure explains itself. Anything else is a bug in Drover, and its stack trace helps to fix it.
  const expected = cause instanceof StateFolderError || "syscall" in cause;
  return [EXIT.unreachable, { error, message: expected ? message : (cause.stack ?? message) }];
}
