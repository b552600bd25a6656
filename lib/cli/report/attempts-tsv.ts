import { labelOf } from "../../client/wording.js";
import type { AttemptReport, TaskReport } from "../../model/report.js";
import { oneLine } from "../text.js";

type Cell = string | number | boolean | undefined;

/** The columns have the names of the fields in JSON. Scripts may rely on their order, so a new one goes last. */
const COLUMNS: Record<string, (attempt: AttemptReport, task: TaskReport) => Cell> = {
  group: (_, { group }) => group,
  index: (_, { index }) => index,
  item: (_, task) => labelOf({ ...task, failedItem: undefined }),
  attempt: ({ number }) => number,
  cause: ({ cause }) => cause,
  exitCode: ({ exitCode }) => exitCode,
  cluster: ({ cluster }) => cluster,
  node: ({ node }) => node,
  startedAt: ({ startedAt }) => startedAt,
  endedAt: ({ endedAt }) => endedAt,
  runSeconds: ({ startedAt, endedAt }) =>
    startedAt && endedAt && (Date.parse(endedAt) - Date.parse(startedAt)) / 1000,
  cpuSeconds: ({ cpuSeconds }) => cpuSeconds,
  peakMiB: ({ peakMiB }) => peakMiB,
  cpus: ({ cpus }) => cpus,
  memoryMiB: ({ memoryMiB }) => memoryMiB,
  gpus: ({ gpus }) => gpus,
  speculative: ({ speculative }) => speculative,
};

/** Returns a header, and then a line for each attempt. */
export function attemptsTsv(tasks: readonly TaskReport[]): string {
  const rows = tasks.flatMap((task) =>
    task.attempts.map((attempt) => Object.values(COLUMNS).map((cell) => asText(cell(attempt, task)))),
  );
  return [Object.keys(COLUMNS), ...rows].map((row) => row.join("\t")).join("\n");
}

/** An apostrophe keeps a spreadsheet from reading a cell as a formula, or as the start of a quoted one. */
function asText(cell: Cell = ""): string {
  const text = oneLine(String(cell));
  return /^\s*[=+\-@"]/.test(text) && Number.isNaN(Number(text)) ? `'${text}` : text;
}
