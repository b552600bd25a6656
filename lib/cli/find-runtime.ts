// A runtime that is suspended, as by Ctrl-Z, still accepts connections and never answers. This file tells the user
// when that happens.
import { setTimeout as sleep } from "node:timers/promises";
import { type CallOptions, DroverClient } from "../client/client.js";
import { type Connection, type ConnectionFile, findRuntime as probeRuntime } from "../embedded/connection.js";
import { StateFolderBusy } from "../embedded/errors.js";
import type { RequestOf, ResponseOf, RouteName } from "../model/routes.js";
import { isHandoverUnderWay } from "./host/handover.js";
import { say } from "./output.js";
import { askReaderToLeave } from "./reader-file.js";
import { wrap } from "./text.js";

/** A runtime answers a probe in milliseconds even while its functions are busy. */
const SLOW_PROBE_MS = 3000;
const SLOW_CALL_MS = 2000;

/**
 * This is long enough for a runtime that has locked the folder to publish its address, or for a passive one to
 * finish.
 */
const BUSY_TIMEOUT_MS = 30_000;

let hasSaidSo = false;

export async function whenFolderIsFree<Result>(open: () => Promise<Result>): Promise<Result> {
  for (const deadline = Date.now() + BUSY_TIMEOUT_MS; ; await sleep(50)) {
    try {
      return await open();
    } catch (error) {
      if (!(error instanceof StateFolderBusy) || Date.now() > deadline) throw error;
      await askReaderToLeave(error.stateDir);
    }
  }
}

/**
 * Returns the state folder's runtime, if one answers. It says once that it is still waiting, if that takes long.
 * During a handover it waits for the next runtime, unless the caller is about to start that one.
 */
export async function findRuntime(
  stateDir: string,
  { isSuccessor = false } = {},
): Promise<ConnectionFile | undefined> {
  while (!isSuccessor && (await isHandoverUnderWay(stateDir))) await sleep(50);
  let timer: NodeJS.Timeout | undefined;
  const connection = await probeRuntime(stateDir, (pid) => {
    timer = setTimeout(() => sayStillWaiting(pid), SLOW_PROBE_MS);
  });
  clearTimeout(timer);
  if (connection) hasSaidSo = false;
  return connection;
}

function sayStillWaiting(pid: number): void {
  if (hasSaidSo) return;
  hasSaidSo = true;
  say(
    wrap(
      `Still waiting for the runtime, process ${pid}. If it is suspended, \`kill -CONT ${pid}\` resumes it.`,
    ),
  );
}

/** Calls another process's runtime. When a call is slow, it probes the runtime, to tell a hang from hard work. */
export class FoundRuntimeClient extends DroverClient {
  constructor(
    private readonly stateDir: string,
    { apiUrl, region, accessKeyId, secretAccessKey }: Connection,
  ) {
    super({ endpoint: apiUrl, region, credentials: { accessKeyId, secretAccessKey } });
  }

  override call<Name extends RouteName>(
    name: Name,
    request: RequestOf<Name>,
    options?: CallOptions,
  ): Promise<ResponseOf<Name>> {
    const timer = setTimeout(() => void findRuntime(this.stateDir), SLOW_CALL_MS);
    return super.call(name, request, options).finally(() => clearTimeout(timer));
  }
}
