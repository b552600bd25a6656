import { listOf, wholeNumber } from "../../model/fields.js";
import type { DirectiveReader, TaskState } from "./directive-reader.js";
import { Unreadable, type Value } from "./values.js";

export interface Retries {
  attempts?: number;
  exitCodes?: number[] | "any";
}

export const DEFAULT_ATTEMPTS = 3;

const EXIT_CODES = Array.from({ length: 255 }, (_, at) => at + 1);
/** An `errorStrategy` that still retries at this attempt is taken to leave the limit to `maxRetries`. */
const LAST_ATTEMPT_SAMPLED = 20;
const exitCodeList = listOf(wholeNumber(1, 255), { max: 255 });

/** Reads the retry directives of one block after another. The block for every process must come first. */
export class RetryReader {
  private commonCodes: number[] = [];
  private everyProcess: { allowed?: number; attempts?: number } = {};

  read(reader: DirectiveReader, isForEveryProcess: boolean): Retries {
    const listed = this.listedCodes(reader);
    const allowed = attemptsAllowed(reader);
    const strategy = reader.takeWith("errorStrategy", (valueAt) => evaluateStrategy(reader, valueAt));
    reader.takeIf("maxErrors", (errors) => errors === "-1");

    const limit = Math.min(allowed ?? this.everyProcess.allowed ?? Infinity, strategy?.attempts ?? Infinity);
    const attempts = limit < Infinity ? limit : undefined;
    if (isForEveryProcess) this.everyProcess = { allowed, attempts };
    // What a block would inherit anyway is not repeated, because that would override the labels before it.
    const differs = strategy !== undefined && attempts !== this.everyProcess.attempts;
    return {
      attempts: differs
        ? (attempts ?? DEFAULT_ATTEMPTS)
        : isForEveryProcess || allowed
          ? attempts
          : undefined,
      exitCodes: strategy?.exitCodes ?? listed,
    };
  }

  /** The UCLA CDS pipelines list exit codes for all processes, and add to them for single ones. */
  private listedCodes(reader: DirectiveReader): number[] | undefined {
    const common = reader.take("commonRetryCodes", exitCodeList);
    this.commonCodes = common ?? this.commonCodes;
    const extra = reader.take("ext.retry_codes", exitCodeList);
    return extra ? [...new Set([...this.commonCodes, ...extra])] : common;
  }
}

function attemptsAllowed(reader: DirectiveReader): number | undefined {
  const retries = reader.take("maxRetries", wholeNumber(-1, 999));
  if (retries === -1) reader.warnAbout("maxRetries", "retries without end are not carried over");
  // Nextflow reads maxRetries = 0 as 1.
  return retries === undefined || retries === -1 ? undefined : Math.max(retries, 1) + 1;
}

/** Evaluates `errorStrategy` for every exit code, to find which are retried and for how many attempts. */
function evaluateStrategy(reader: DirectiveReader, valueAt: (task: TaskState) => Value): Retries {
  const actionAt = (attempt: number, exitStatus: number): string => {
    const action = String(valueAt({ attempt, exitStatus })).toLowerCase();
    if (!["retry", "ignore", "finish", "terminate"].includes(action)) throw new Unreadable(`gives ${action}`);
    return action;
  };
  const retriedAt = (attempt: number): number[] =>
    EXIT_CODES.filter((code) => actionAt(attempt, code) === "retry");

  const retried = new Set(retriedAt(1));
  let varies = false;
  let attempts: number | undefined = retried.size === 0 ? 1 : undefined;
  for (let attempt = 2; attempts === undefined && attempt <= LAST_ATTEMPT_SAMPLED; attempt++) {
    const codes = retriedAt(attempt);
    if (codes.length === 0) attempts = attempt;
    else varies ||= codes.length !== retried.size || codes.some((code) => !retried.has(code));
  }

  if (varies)
    reader.warnAbout(
      "errorStrategy",
      "errorStrategy's exit codes change with the attempt; the first attempt's are used",
    );
  if (EXIT_CODES.some((code) => actionAt(attempts ?? 1, code) === "ignore")) {
    const advice = "a failed task still fails its job, and `when: ended` lets its dependents run";
    reader.warnAbout("errorStrategy", `errorStrategy "ignore" is not carried over: ${advice}`);
  }
  if (retried.size === 0) return { attempts };
  return { attempts, exitCodes: retried.size === EXIT_CODES.length ? "any" : [...retried] };
}
