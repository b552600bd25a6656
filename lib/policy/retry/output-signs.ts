// These functions find the cause of a failure in the end of an attempt's output.

// biome-ignore lint/suspicious/noControlCharactersInRegex: some runtimes colour their errors even in a log.
const COLOUR = /\x1b\[[\d;]{0,40}m/g;

/** Only this many of the last lines are searched. An earlier error was survived, and did not end the command. */
const LAST_LINES = 100;

/**
 * Common runtimes print these when they cannot get more memory. Errors that more memory would not fix are left out,
 * such as Java's "unable to create native thread" and "Requested array size exceeds VM limit", V8's limits on the
 * length of an array, and PHP's memory_limit.
 */
const OUT_OF_MEMORY: Record<string, RegExp> = {
  java: /OutOfMemoryError(: (Java heap space|GC overhead limit exceeded|Direct buffer memory|Cannot reserve \d+ bytes of direct)| thrown from the UncaughtExceptionHandler)/,
  javaNative: /insufficient memory for the Java Runtime Environment/,
  python: /(?<=^|\w\.|\] |: )(_?Array|Arrow)?MemoryError(?=:|$)/,
  pytorch: /DefaultCPUAllocator: (can't allocate|not enough) memory/,
  node: /(?<!invalid (array length|table size) Allocation failed - )JavaScript heap out of memory|Array buffer allocation failed/,
  r: /cannot allocate (vector|memory block) of size|vector memory (exhausted|limit of)/,
  cpp: /std::bad_alloc/,
  rust: /memory allocation of \d+ bytes failed/,
  go: /fatal error: (runtime: )?out of memory/,
  dotnet: /System\.OutOfMemoryException/,
  julia: /OutOfMemoryError\(\)/,
  ruby: /failed to allocate memory \(NoMemoryError\)/,
  perlAndMatlab: /^Out of memory(!|\.| in perl| during)/,
  fortran: /Allocation would exceed memory limit|insufficient virtual memory/,
  duckdb: /Out of Memory Error: /,
  libc: /[Cc]annot allocate memory(?! in static TLS)|: memory exhausted|x(m|re)alloc: cannot allocate/,
};

/** A GPU's allocator raises the same errors as the host's, but more host memory does not help it. */
const ABOUT_A_GPU = /\b(cuda|hip(Error|Malloc|\b)|gpu|rocm|rmm\b)/i;

/** Shells and `env` show a carriage return in their errors as it is, or as `\r` or `^M`. */
const CARRIAGE_RETURN_ERROR =
  /(\r|\\r|\^M)['’]?: (command not found|not found|bad interpreter|No such file|invalid option|numeric argument)|unexpected token `\$?'?\S{0,40}(\r|\\r)|Illegal option -\r/;

/** A shell says this of a script whose interpreter is missing. A POSIX sh says the same if the script itself is. */
const MISSING_INTERPRETER = /cannot execute: required file not found/;
const MISSING_SCRIPT = /\/[^\s/]{1,255}: not found$/;
const NOT_FOUND = 127;

/**
 * Returns the text by which the output says that the command ran out of memory. `texts` replaces the common runtimes'
 * errors. Only the text that matched is returned, because the rest of its line may hold a secret.
 */
export function findOutOfMemory(output: string, texts: string[] | undefined): string | undefined {
  const lines = lastLines(output);
  if (texts) {
    const end = lines.join("\n");
    return texts.find((text) => end.includes(text));
  }
  const patterns = Object.values(OUT_OF_MEMORY);
  return lines
    .flatMap((line) => line.split("\r"))
    .filter((line) => !ABOUT_A_GPU.test(line))
    .flatMap((line) => patterns.flatMap((pattern) => pattern.exec(line)?.[0] ?? []))
    .at(-1);
}

/** Returns an explanation if the output suggests that a script was saved with Windows line ends. */
export function findLineEndFault(output: string, exitCode: number): string | undefined {
  const lines = lastLines(output);
  if (lines.some((line) => CARRIAGE_RETURN_ERROR.test(line))) {
    return "a script or a file that it read has Windows (CRLF) line ends, which dos2unix removes";
  }
  if (exitCode !== NOT_FOUND) return undefined;
  const last = lines.at(-1) ?? "";
  const interpreter = "#! line names a missing interpreter, as happens with Windows (CRLF) line ends";
  if (MISSING_INTERPRETER.test(last)) return `the script's ${interpreter}`;
  return MISSING_SCRIPT.test(last) ? `either the file does not exist, or its ${interpreter}` : undefined;
}

/** Indented lines are not counted, because a stack trace of a thousand frames may follow an error. */
function lastLines(output: string): string[] {
  const lines = output.replace(COLOUR, "").trimEnd().split("\n");
  const counted = [...lines.keys()].filter((at) => /^\S/.test(lines[at] ?? ""));
  return lines.slice(counted.length > LAST_LINES ? counted.at(-LAST_LINES) : 0);
}
