import type { Assignment } from "./agent-protocol.js";

/** These libraries follow OMP_NUM_THREADS unless their own variable is set. */
const OPENMP_FOLLOWERS = ["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS"];

/** Each of these variables stops a runtime from starting a thread for every core of the machine. */
const THREAD_VARIABLES = [
  "OMP_NUM_THREADS",
  "NUMBA_NUM_THREADS",
  "RAYON_NUM_THREADS",
  "POLARS_MAX_THREADS",
  "VECLIB_MAXIMUM_THREADS",
  "PYTHON_CPU_COUNT",
  "LOKY_MAX_CPU_COUNT",
  "JULIA_CPU_THREADS",
  "GOMAXPROCS",
  "DOTNET_PROCESSOR_COUNT",
];

/** Without this option, a JVM older than 8u191 would refuse to start on seeing ActiveProcessorCount. */
export const JAVA_TOLERANCE = "-XX:+IgnoreUnrecognizedVMOptions";

/** Returns the number of threads that a task should start, or undefined if its job does not state `cpus`. */
export function threadsOf({ limitThreads, size }: Assignment): number | undefined {
  return limitThreads ? Math.ceil(size.cpus) : undefined;
}

/** Returns the variables to set to that number. A job that sets OMP_NUM_THREADS expects NumPy to follow it. */
export function threadVariablesOf({ command, env, runs }: Assignment): string[] {
  const setsOpenMp =
    String(command).includes("OMP_NUM_THREADS") || [env, ...runs].some((own) => "OMP_NUM_THREADS" in own);
  return setsOpenMp ? THREAD_VARIABLES : [...THREAD_VARIABLES, ...OPENMP_FOLLOWERS];
}

/**
 * Returns the variable that makes Python print at once, so that a task that is killed keeps its last lines. That
 * costs a system call for each print, so it is left out if the command sends Python's output to a file or a pipe.
 * A pipe into `tee` does not count, because that output still reaches the log.
 */
export function pythonOutputOf({ command }: Assignment): Record<string, string> {
  const unquoted =
    typeof command === "string" ? command.replace(/'[^']*'|"[^"]*"|\\\n|\|\||2>&?|>&/g, " ") : "";
  const isRedirected = unquoted.split(/[;\n]|&&/).some((statement) => {
    const at = statement.search(/\bpython|\.py\b/);
    return at >= 0 && /^[^|]*>|^[^|]*\|(?!&?\s*tee\b)/.test(statement.slice(at));
  });
  return isRedirected ? {} : { PYTHONUNBUFFERED: "1" };
}
