import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { inflateRawSync } from "node:zlib";
import { ClassicLevel } from "classic-level";
import type { Sandbox } from "../support/drover.js";
import type { Exported } from "./table.js";

export const FIXTURES = fileURLToPath(new URL("./fixtures", import.meta.url));

export interface Recording {
  recordedAt: string;
  jobs: { finished: string; failed: string; unfinished: string; queued: string };
  /** The plan of this job file shows what was learned. */
  nextJob: object;
  /**
   * Commands printed these answers under `--json`. Those that need executions are marked, because an export
   * has none.
   */
  answers: { command: string[]; needsExecutions?: boolean; json: object }[];
}

export function readFixtures() {
  const folders = readdirSync(FIXTURES).filter((name) => name.startsWith("format-"));
  return folders
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .map((name) => {
      const read = (file: string) => readFileSync(join(FIXTURES, name, file), "utf8");
      const recording: Recording = JSON.parse(read("recording.json"));
      const items: Exported[] = read("table.jsonl")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).Item);
      const copyTo = (box: Sandbox) =>
        cpSync(join(FIXTURES, name, "state"), box.stateDir, { recursive: true });
      return { name, ...recording, items, copyTo };
    });
}

/** Returns every file of a folder, by its path there. */
export function filesIn(folder: string) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const paths = entries.map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(
    paths.map((path) => [path.slice(folder.length + 1), readFileSync(path, "latin1")]),
  );
}

/** Returns all that a state folder holds, as text, with compressed data expanded. Opening it rewrites its files. */
export async function everythingIn(stateDir: string) {
  const level = new ClassicLevel(join(stateDir, "db"));
  const entries = await level.iterator().all();
  await level.close();
  const files = Object.entries(filesIn(stateDir)).filter(([name]) => !name.startsWith("db/"));
  return [...entries, ...files].map((entry) => entry.join(" ").replace(/(?<="B":")[^"]*/g, unpacked));
}

function unpacked(base64: string) {
  const bytes = Buffer.from(base64, "base64");
  try {
    return inflateRawSync(bytes).toString();
  } catch {
    return bytes.toString();
  }
}
