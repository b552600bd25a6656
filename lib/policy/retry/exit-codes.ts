import type { GroupSpec } from "../../model/job.js";

/** A shell reports a process that a signal ended as 128 plus the signal's number. The numbers are those of Linux. */
const MEANINGS: Record<number, string> = {
  126: "a file could not be executed, as when it lacks the execute permission",
  127: "a command, or a library that it needs, was not found",
  129: "SIGHUP: it was sent a hangup",
  130: "SIGINT: it was interrupted",
  131: "SIGQUIT: it was told to quit",
  132: "SIGILL: an illegal instruction, as when a program was built for another processor",
  133: "SIGTRAP: it hit a trap or a failed check",
  134: "SIGABRT: it aborted itself, as after a failed assertion",
  135: "SIGBUS: a bad memory access, as when a mapped file shrinks or /dev/shm is full",
  136: "SIGFPE: an arithmetic error, such as a division by zero",
  137: "SIGKILL: it was killed, and not for reaching its memory limit",
  138: "SIGUSR1",
  139: "SIGSEGV: a segmentation fault",
  140: "SIGUSR2",
  141: "SIGPIPE: a command wrote to a pipe whose reader had exited, as head does",
  142: "SIGALRM: its own alarm went off",
  143: "SIGTERM: something other than Drover told it to stop",
  152: "SIGXCPU: it reached a ulimit on cpu time",
  153: "SIGXFSZ: it reached a limit on the size of a file",
  159: "SIGSYS: it made a system call that is not allowed",
};
const BROKEN_PIPE = 141;

/** Describes an exit code, with its meaning if shells give it one. */
export function describeExit(exitCode: number | undefined, { command, shell }: GroupSpec): string {
  const meaning = exitCode === undefined ? undefined : MEANINGS[exitCode];
  const isPipefail = exitCode === BROKEN_PIPE && typeof command === "string" && !shell;
  const advice = isPipefail ? "; commands run under pipefail, which `set +o pipefail` switches off" : "";
  return `exited with code ${exitCode}${meaning ? ` (${meaning}${advice})` : ""}`;
}
