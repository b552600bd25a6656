import type { Assignment } from "../model/agent-protocol.js";
import { JAVA_TOLERANCE, pythonOutputOf, threadsOf, threadVariablesOf } from "../model/runtime-variables.js";
import { MIB } from "../model/units.js";
import type { Variables } from "./sandbox.js";

/** A heap may take this share of a task's memory. The runtime needs the rest for its code, stacks and buffers. */
const HEAP_PERCENT = 75;
/** Go's limit is soft, and covers all of the runtime's memory. */
const GO_LIMIT_PERCENT = 90;

/** This option makes Perl flush its standard output, but only where that goes to the log along with its errors. */
const PERL_AUTOFLUSH = "-Mvars;$|=(stat(STDOUT))[1]==(stat(STDERR))[1]";

/**
 * Returns the variables that tell runtimes about a task's cpus and memory, and that make them print at once, so
 * that a task that is killed keeps its last lines. The job's own variables are applied afterwards, and so win.
 * `inherited` holds the shell's or the image's variables. `hasCgroup` is true if runtimes can see the memory limit.
 */
export function runtimeHints(assignment: Assignment, inherited: Variables, hasCgroup: boolean): Variables {
  const threads = threadsOf(assignment);
  const { memoryMiB } = assignment.size;
  const heapMiB = Math.ceil((memoryMiB * HEAP_PERCENT) / 100);
  const java = [
    ...(threads ? [`-XX:ActiveProcessorCount=${threads}`] : []),
    ...(hasCgroup ? [] : [`-XX:MaxRAM=${Math.ceil(memoryMiB)}m`, `-XX:MaxRAMPercentage=${HEAP_PERCENT}.0`]),
  ];
  // Of two options the later one wins, so inherited options go last.
  const options = (name: string, ...ours: string[]): Variables => ({
    [name]: [...ours, inherited[name]].filter(Boolean).join(" "),
  });
  return {
    ...pythonOutputOf(assignment),
    ...options("PERL5OPT", PERL_AUTOFLUSH),
    ...(threads && Object.fromEntries(threadVariablesOf(assignment).map((name) => [name, String(threads)]))),
    ...(java.length > 0 && options("JAVA_TOOL_OPTIONS", JAVA_TOLERANCE, ...java)),
    GOMEMLIMIT: `${Math.ceil((memoryMiB * GO_LIMIT_PERCENT) / 100)}MiB`,
    ...(!hasCgroup && {
      ...options("NODE_OPTIONS", `--max-old-space-size=${heapMiB}`),
      DOTNET_GCHeapHardLimit: (heapMiB * MIB).toString(16),
      JULIA_HEAP_SIZE_HINT: `${heapMiB}M`,
    }),
  };
}
