// A runtime that is suspended, as by Ctrl-Z, still accepts connections and never answers. This file tells the user
// when that happens.
import { type CallOptions, DroverClient } from "../client/client.js";
import { type Connection, findRuntime as probeRuntime } from "../embedded/connection.js";
import type { RequestOf, ResponseOf, RouteName } from "../model/routes.js";
import { say } from "./output.js";
import { wrap } from "./text.js";

/** A runtime answers a probe in milliseconds even while its functions are busy. */
const SLOW_PROBE_MS = 3000;
const SLOW_CALL_MS = 2000;

let hasSaidSo = false;

/** Returns the state folder's runtime, if one answers. It says once that it is still waiting, if that takes long. */
export async function findRuntime(stateDir: string): Promise<Connection | undefined> {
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
