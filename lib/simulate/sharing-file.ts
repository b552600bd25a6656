import { readText } from "../formats/text.js";
import { InputError, quote } from "../model/errors.js";

/** This is a job as a log recorded it. Its times are in seconds. */
export interface LoggedJob {
  user: string;
  submittedAt: number;
  cpus: number;
  runtime: number;
  timeLimit: number;
}

export interface WorkloadLog {
  jobs: LoggedJob[];
  /** This counts the records with no run time or no processors, such as jobs that were cancelled in the queue. */
  leftOut: number;
  /** This is the size of the machine, if the header gives it. */
  cpus?: number;
}

const FIELDS = 18;

/** Reads a log in the Standard Workload Format, where -1 marks what was not recorded. */
export async function readWorkloadLog(file: string): Promise<WorkloadLog> {
  const text = await readText(file);
  const records = text.split("\n").flatMap((content, at) => {
    const words = content.trim().split(/\s+/);
    if (!words[0] || words[0].startsWith(";")) return [];
    const refuse = (message: string): InputError => new InputError([{ file, line: at + 1, message }]);
    if (words.length < FIELDS) {
      throw refuse(
        `a Standard Workload Format record has ${FIELDS} fields, and this one has ${words.length}`,
      );
    }
    const field = (number: number, name: string): number => {
      const word = words[number - 1] ?? "";
      if (Math.abs(Number(word)) < 1e12) return Number(word);
      throw refuse(`field ${number}, the ${name}, must be a number below 10^12, not ${quote(word)}`);
    };

    const [submittedAt, runtime] = [field(2, "submit time"), field(4, "run time")];
    if (submittedAt < 0) throw refuse("field 2, the submit time, must not be negative");
    const allocated = field(5, "allocated processors");
    const cpus = allocated > 0 ? allocated : field(8, "requested processors");
    const timeLimit = Math.max(field(9, "requested time"), runtime);
    return [{ user: words[11] ?? "", submittedAt, cpus, runtime, timeLimit }];
  });

  const jobs = records.filter(({ runtime, cpus }) => runtime > 0 && cpus > 0);
  if (jobs.length === 0)
    throw new InputError([{ file, message: "holds no job with a run time and processors" }]);
  const size = /^;\s*MaxProcs:\s*([1-9]\d*)/m.exec(text) ?? /^;\s*MaxNodes:\s*([1-9]\d*)/m.exec(text);
  return {
    jobs: jobs.sort((a, b) => a.submittedAt - b.submittedAt),
    leftOut: records.length - jobs.length,
    cpus: size ? Number(size[1]) : undefined,
  };
}
