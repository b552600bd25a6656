import { describe, expect, it } from "vitest";
import type { Evidence } from "../../../lib/model/attempt.js";
import type { RetryRule } from "../../../lib/model/job.js";
import { causeOf } from "../../../lib/policy/retry/causes.js";
import { aGroup, aSize } from "../../support/builders.js";

const HEAP = 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space';

function judge(logTail: string, evidence: Partial<Evidence> = {}, rule: Partial<RetryRule> = {}) {
  const ended = { startedAt: 0, endedAt: 1, exitCode: 1, memoryWatched: true, logTail, ...evidence };
  return causeOf(ended, undefined, { ...aGroup().retry, ...rule }, aSize());
}

describe("a runtime's own error", () => {
  it.each([
    HEAP,
    "Caused by: java.lang.OutOfMemoryError: GC overhead limit exceeded",
    "java.lang.OutOfMemoryError: Cannot reserve 1048576 bytes of direct buffer memory (allocated: 1, limit: 2)",
    'Exception: java.lang.OutOfMemoryError thrown from the UncaughtExceptionHandler in thread "main"',
    "MemoryError",
    "MemoryError\r",
    "\x1b[1;35mMemoryError\x1b[0m",
    "[rank0]: MemoryError",
    "numpy.core._exceptions._ArrayMemoryError: Unable to allocate 7.45 GiB for an array",
    "OSError: [Errno 12] Cannot allocate memory",
    "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096 bytes",
    "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory",
    "Error: cannot allocate vector of size 7.5 Gb",
    "terminate called after throwing an instance of 'std::bad_alloc'",
    "memory allocation of 1073741824 bytes failed",
    "fatal error: runtime: out of memory",
    "Unhandled exception. System.OutOfMemoryException: Insufficient memory",
    "ERROR: LoadError: OutOfMemoryError()",
    "a.rb:1:in `*': failed to allocate memory (NoMemoryError)",
    "Out of memory!",
    "sort: memory exhausted",
  ])("is recognised in %j", (line) => {
    expect(judge(`starting\n${line}\ncleaning up\n`).cause).toBe("out-of-memory");
  });

  it.each([
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
    "cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 8,000 bytes",
    "MemoryError: std::bad_alloc: out_of_memory: CUDA error",
    "java.lang.OutOfMemoryError: unable to create native thread: possibly out of memory",
    "java.lang.OutOfMemoryError: Requested array size exceeds VM limit",
    "java.lang.OutOfMemoryError: Metaspace",
    "FATAL ERROR: invalid array length Allocation failed - JavaScript heap out of memory",
    "PHP Fatal error:  Allowed memory size of 134217728 bytes exhausted",
    "ImportError: libgomp.so.1: cannot allocate memory in static TLS block",
    "    except MemoryError:",
    "Picked up JAVA_TOOL_OPTIONS: -XX:+ExitOnOutOfMemoryError",
    "hint: if you run out of memory, pass --low-memory",
  ])("is not seen in %j, since more memory would not help", (line) => {
    expect(judge(line).cause).toBe("exit");
  });

  it("is found above a long stack trace or a progress bar, but not above much later work", () => {
    expect(judge(`${HEAP}\n${"\tat a.b(C.java:1)\n".repeat(1024)}`).cause).toBe("out-of-memory");
    expect(judge(`${HEAP}\n${"\r 50% done".repeat(3000)}`).cause).toBe("out-of-memory");
    expect(judge(`${HEAP}\n${"retried with a smaller batch\n".repeat(100)}`).cause).toBe("exit");
  });

  it("changes neither a success nor a timeout", () => {
    expect(judge(HEAP, { exitCode: 0 }).cause).toBe("success");
    expect(judge(HEAP, { observed: "timeout" }).cause).toBe("timeout");
  });

  it("is replaced by the group's own texts, which are not patterns", () => {
    const rule = { outOfMemoryOutput: ["table (full)"] };
    expect(judge("hunter2: table (full)", {}, rule)).toEqual({
      cause: "out-of-memory",
      detail: 'its output says "table (full)"',
    });
    expect(judge(`table full\n${HEAP}`, {}, rule).cause).toBe("exit");
    expect(judge(HEAP, {}, { outOfMemoryOutput: [] }).cause).toBe("exit");
  });
});

describe("Windows line ends", () => {
  it.each([
    ["bash: line 1: ./a.sh: cannot execute: required file not found", 127],
    ["bash: ./a.sh: /bin/bash^M: bad interpreter: No such file or directory", 126],
    ["/usr/bin/env: ‘python3\\r’: No such file or directory", 127],
    ["a.sh: line 2: $'\\r': command not found", 127],
    ["a.sh: 2: \r: not found", 127],
    ["a.sh: line 2: set: pipefail\r: invalid option name", 2],
    ["a.sh: line 3: syntax error near unexpected token `$'do\\r''", 2],
    ["cat: 'a.txt'$'\\r': No such file or directory", 1],
    ["sh: 1: exec: ./a.sh: not found", 127],
  ])("are named after %j", (line, exitCode) => {
    expect(judge(line, { exitCode }).detail).toContain("(CRLF)");
  });

  it.each([
    "bash: line 1: ./a.sh: No such file or directory",
    "sh: 1: bwa: not found",
    "50%\r100%\r\nerror\r\n",
  ])("are not blamed for %j", (line) => expect(judge(line, { exitCode: 127 })).toEqual({ cause: "exit" }));
});
