import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import pMap from "p-map";
import type { DroverClient } from "../client/client.js";
import { InputError } from "../model/errors.js";
import type { TaskReport } from "../model/report.js";
import { bytesOf, type LogSource } from "./log-sinks.js";

const FILES_AT_ONCE = 8;
/** A file's name may have 255 bytes, and a character may take four. */
const MAX_NAME_CHARACTERS = 50;

/** Writes the output of every attempt, or of those with one number, to a file each. It returns the files. */
export async function writeLogFiles(
  client: DroverClient,
  { job, tasks, attempt }: { job: string; tasks: TaskReport[]; attempt?: number },
  folder: string,
): Promise<(LogSource & { path: string })[]> {
  const stems = fileStems(tasks.map(({ group }) => group));
  const files = tasks.flatMap(({ group, index, attempts }) =>
    attempts
      .filter(({ number }) => (attempt ?? number) === number)
      .map(({ number }) => ({
        group,
        index,
        attempt: number,
        path: join(folder, `${stems.get(group)}.${index}.${number}.log`),
      })),
  );
  await mkdir(folder, { recursive: true }).catch((error: Error) => {
    throw new InputError(`--out ${folder} cannot be made a folder: ${error.message}`);
  });
  await pMap(
    files,
    ({ path, ...source }) => pipeline(readLog(client, job, source), createWriteStream(path)),
    {
      concurrency: FILES_AT_ONCE,
    },
  );
  return files;
}

async function* readLog(client: DroverClient, job: string, source: LogSource): AsyncGenerator<Buffer> {
  for (let after: string | undefined, more = true; more; ) {
    const { pieces, next, complete } = await client.call("logs", { job, ...source, after });
    yield* pieces.map(bytesOf);
    [after, more] = [next, !complete && pieces.length > 0];
  }
}

/** A name that had to be changed, or that differs from another only in case, gets a digest that keeps it apart. */
function fileStems(groups: string[]): Map<string, string> {
  const taken = new Set<string>();
  return new Map(
    [...new Set(groups)].map((group) => {
      const safe = [...group.replace(/^[.-]|[^\p{L}\p{N}_.-]/gu, "_")].slice(0, MAX_NAME_CHARACTERS).join("");
      const isPlain = safe === group && !taken.has(safe.toLowerCase());
      taken.add(safe.toLowerCase());
      return [
        group,
        isPlain ? safe : `${safe}-${createHash("sha256").update(group).digest("hex").slice(0, 8)}`,
      ];
    }),
  );
}
