import { z } from "zod";
import { Spelling } from "./spelling.js";

const count = z.int().nonnegative();

const taskRefSchema = z.object({ job: z.string(), group: count, index: count });
/** `group` is the group's position in its job. */
export type TaskRef = z.infer<typeof taskRefSchema>;

/**
 * This is the Task machine's input. It holds no timestamp, because Step Functions ignores a second start only if
 * the input is the same.
 */
const executionSchema = taskRefSchema.extend({
  /** It is 0 until the task is retried by hand. */
  round: count,
  /** It rises when an execution dies or grows long, and another takes its place. */
  generation: count,
  /** For a speculative copy, this is the number of the attempt that it races. Otherwise it is 0. */
  copy: count,
});
export type Execution = z.infer<typeof executionSchema>;

/** Names one iteration of an execution's retry loop. An iteration becomes a numbered attempt once it is booked. */
export const attemptRefSchema = executionSchema.extend({ iteration: count.default(0) });
export type AttemptRef = z.infer<typeof attemptRefSchema>;

export function executionOf({ job, group, index, round, generation, copy }: Execution): Execution {
  return { job, group, index, round, generation, copy };
}

export function taskId({ job, group, index }: TaskRef): string {
  return `${job}.${group}.${index}`;
}

export function attemptId(ref: AttemptRef): string {
  return `${taskId(ref)}.${ref.round}.${ref.generation}.${ref.copy}.${ref.iteration}`;
}

export function isAttemptOf(job: string, id: string): boolean {
  return id.startsWith(`${job}.`);
}

export function parseAttemptId(id: string): AttemptRef {
  const [job = "", ...numbers] = id.split(".");
  const [group = 0, index = 0, round = 0, generation = 0, copy = 0, iteration = 0] = numbers.map(Number);
  return { job, group, index, round, generation, copy, iteration };
}

/** A copy is speculative only in its first iteration. If it outlives the original, it becomes the task's owner. */
export function isSpeculative({ copy, iteration }: AttemptRef): boolean {
  return copy > 0 && iteration === 0;
}

/** In the first iteration of a task's first execution, nothing can have been stored about the task. */
export function isFirstIteration({ round, generation, copy, iteration }: AttemptRef): boolean {
  return round + generation + copy + iteration === 0;
}

/** The name stays within the service's 80 characters. The position tells apart groups whose names shorten alike. */
export function executionName(execution: Execution, groupName: string): string {
  const { job, group, index, round, generation, copy } = execution;
  const shortName = groupName.replace(/[^\w]+/g, "_").slice(0, 32);
  return `${job}-${shortName}-${group}-${index}-r${round}g${generation}c${copy}`;
}

export function parseExecutionName(name: string): Execution | undefined {
  const [, job, ...numbers] = /^(\w+)-\w*-(\d+)-(\d+)-r(\d+)g(\d+)c(\d+)$/.exec(name) ?? [];
  return job === undefined ? undefined : executionOf(parseAttemptId([job, ...numbers].join(".")));
}

/** Names one execution of a job. A job that is reopened by hand begins a new round. */
export interface JobRef {
  job: string;
  round: number;
}

export const jobRefSpelling = new Spelling<JobRef>({ round: "generation" });
export const jobRefSchema = z.preprocess(jobRefSpelling.read, z.object({ job: z.string(), round: count }));

export function jobExecutionName({ job, round }: JobRef): string {
  return round === 0 ? job : `${job}-g${round}`;
}
