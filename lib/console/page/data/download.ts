import { bytesOf, cutMark } from "../../../client/terminal.js";
import { MIB } from "../../../model/units.js";
import { call, type Scope } from "./api.js";

/** The file is put together in the browser's memory, and a log on Fargate or Batch has no limit of its own. */
const MAX_BYTES = 256 * MIB;

/** Saves an attempt's output as it was written, which is what `drover logs` prints into a file. */
export async function downloadLog(scope: Required<Scope>, attempt: number): Promise<void> {
  const parts: BlobPart[] = [];
  let [bytes, hasMore] = [0, true];
  for (let after: string | undefined; hasMore && bytes < MAX_BYTES; ) {
    const { pieces, next, complete } = await call("logs", { ...scope, attempt, after });
    for (const piece of pieces) {
      const data = bytesOf(piece);
      parts.push(piece.cutBytes > 0 ? cutMark(piece.cutBytes) : "", data);
      bytes += data.length;
    }
    [after, hasMore] = [next, !complete && pieces.length > 0];
  }
  if (hasMore) parts.push("\n[drover: the download ends here, and `drover logs` prints all of the log]\n");
  download(`${scope.group}.${scope.index}.attempt-${attempt}.log`, parts);
}

export function download(name: string, parts: BlobPart[]): void {
  const href = URL.createObjectURL(new Blob(parts));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
