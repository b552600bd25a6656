import type { Assignment } from "../model/agent-protocol.js";
import { type Evidence, MAX_OUTPUT_BYTES } from "../model/attempt.js";
import { byteLength } from "../model/input-limits.js";
import { encodeCommand, encodeItem, encodeVariables } from "../model/wrapper-fields.js";

const TAG = "drover-closing-line";
const EXIT = { timeout: 124, unstarted: 125, stopped: 143 };
/** At a time limit the command gets SIGTERM, and the container ends this much later whatever the command is doing. */
const GRACE_SECONDS = 5;

/**
 * This script is a container's first process, and runs in any POSIX sh. It runs the command that `encodeAssignment`
 * put in the environment, and never evaluates those variables as code. It exits 0 only if every item succeeded and no
 * signal arrived. Its last line of output, the closing line, says how the attempt ended and carries DROVER_OUTPUT,
 * because the log is all that a platform keeps of a container. Its own variables start with DROVER_, a prefix that
 * users may not use.
 */
const WRAPPER = `exec 2>&1
set -f
DROVER_TAB=$(printf '\\t')
close() { printf '\\n${TAG} %s %s %.${MAX_OUTPUT_BYTES + 2}s\\n' "$DROVER_ID" "$2" "$3"; exit $1; }
halt() { trap '' TERM; DROVER_END=\${DROVER_END:-$1}; kill -s TERM 0; }
read_field() { DROVER_TEXT=$1; case $1 in *\\\\*) DROVER_TEXT=$(printf '%b.' "$1"); DROVER_TEXT=\${DROVER_TEXT%.}; esac; }
run() {
IFS=$DROVER_TAB
set --
for DROVER_FIELD in \${DROVER_COMMAND#????}; do read_field "\${DROVER_FIELD#=}"; set -- "$@" "$DROVER_TEXT"; done
case $DROVER_COMMAND in line*)
if command -v bash >/dev/null; then set -- bash -e -o pipefail -c "$1"; else set -- /bin/sh -e -c "$1"; fi
esac
for DROVER_FIELD in $DROVER_ENV DROVER_ITEM$DROVER_RUN; do read_field "$DROVER_FIELD"; export "$DROVER_TEXT"; done
export DROVER_INDEX=$((DROVER_FIRST + DROVER_DONE)) TMPDIR="$DROVER_DIR/tmp" DROVER_OUTPUT="$DROVER_DIR/output.json"
unset DROVER_ID DROVER_COMMAND DROVER_ENV DROVER_RUNS DROVER_FIRST DROVER_WORKDIR DROVER_SECONDS
exec "$@"
}
DROVER_DIR=\${TMPDIR:-/tmp}/drover-$DROVER_ID DROVER_DONE=0
mkdir -p -m 700 "$DROVER_DIR/tmp" || close ${EXIT.unstarted} unstarted "its TMPDIR cannot be made"
CDPATH= cd -- "\${DROVER_WORKDIR:-.}" || close ${EXIT.unstarted} unstarted "its workdir does not exist"
trap 'halt stopped' TERM
trap 'halt timeout' USR1
trap 'close ${EXIT.timeout} timeout' USR2
[ "$DROVER_SECONDS" ] && (trap '' TERM; sleep $DROVER_SECONDS && kill -s USR1 $$ && sleep ${GRACE_SECONDS} && kill -s USR2 $$) >/dev/null 2>&1 &
IFS='
'
set -- $DROVER_RUNS
for DROVER_RUN; do
[ "$DROVER_END" ] || { run & while wait $! 2>/dev/null; DROVER_CODE=$?; kill -0 $! 2>/dev/null; do :; done; }
case $DROVER_END in timeout) close ${EXIT.timeout} timeout;; stopped) close ${EXIT.stopped} stopped; esac
DROVER_DONE=$((DROVER_DONE + 1))
[ $DROVER_CODE = 0 ] || close $DROVER_CODE failed "$DROVER_DONE $#"
done
DROVER_TEXT=
[ -f "$DROVER_DIR/output.json" ] && while [ \${#DROVER_TEXT} -le ${MAX_OUTPUT_BYTES + 1} ] && { IFS= read -r DROVER_RUN || [ "$DROVER_RUN" ]; }; do
DROVER_TEXT=$DROVER_TEXT$DROVER_RUN$DROVER_TAB
done <"$DROVER_DIR/output.json"
close 0 done "$DROVER_TEXT"`;

export const WRAPPER_COMMAND = ["/bin/sh", "-c", WRAPPER];

export function isClosingLine(line: string, attemptId: string): boolean {
  return line.startsWith(`${TAG} ${attemptId} `);
}

/** Returns true if this exit code cannot be interpreted without the closing line. */
export function needsClosingLine(exitCode: number): boolean {
  return [0, EXIT.timeout, EXIT.unstarted].includes(exitCode);
}

/** Returns the evidence that a closing line adds to what the platform reported. */
export function readClosingLine(line: string): Partial<Evidence> {
  const [, , kind, ...words] = line.split(" ");
  const text = words.join(" ");
  switch (kind) {
    case "done":
      return readOutput(text);
    case "timeout":
      return { observed: "timeout", detail: "it ran past its time limit" };
    case "unstarted":
      return { observed: "launch-failed", permanent: true, detail: text };
    case "failed":
      return words[1] === "1" ? {} : { detail: `item ${words[0]} of its ${words[1]} failed` };
    default:
      return {};
  }
}

/** The wrapper replaces each newline of the file with a tab, which JSON allows in exactly the same places. */
function readOutput(text: string): Pick<Evidence, "output" | "outputError"> {
  const output = text.trim();
  if (byteLength(text.replace(/\t$/, "")) > MAX_OUTPUT_BYTES) {
    return { outputError: `DROVER_OUTPUT holds more than the limit of ${MAX_OUTPUT_BYTES} bytes` };
  }
  if (output === "") return {};
  try {
    JSON.parse(output);
    return { output };
  } catch {
    // The text is not quoted: it may hold a secret, whose value only the container knows.
    return { outputError: "DROVER_OUTPUT is not JSON" };
  }
}

/**
 * Encodes an attempt as the variables that the wrapper reads. Tabs separate fields, and each item has a line. This
 * takes a fraction of the bytes that a variable for each field would take.
 */
export function encodeAssignment(assignment: Assignment): Record<string, string> {
  const { id, env, runs, secrets, workdir, size } = assignment;
  // A secret wins over an item's variable of the same name, as it does on a node.
  const isPlain = ([name]: [string, string]): boolean => !secrets.some(({ variable }) => variable === name);
  const lines = runs.map(({ DROVER_ITEM, DROVER_INDEX: _, ...own }) =>
    encodeItem({ value: DROVER_ITEM, env: Object.fromEntries(Object.entries(own).filter(isPlain)) }),
  );
  return {
    DROVER_ID: id,
    DROVER_COMMAND: encodeCommand(assignment),
    DROVER_ENV: encodeVariables(env).join("\t"),
    DROVER_RUNS: lines.join("\n"),
    DROVER_FIRST: runs[0]?.DROVER_INDEX ?? "0",
    ...(workdir && { DROVER_WORKDIR: workdir }),
    ...(size.timeSeconds && { DROVER_SECONDS: String(Math.ceil(size.timeSeconds)) }),
  };
}
