import { fork } from "node:child_process";
import { closeSync, mkdirSync, openSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { UnreachableError } from "../../client/errors.js";
import type { Connection } from "../../embedded/connection.js";
import { StateFolderError } from "../../embedded/errors.js";
import type { CommonFlags } from "../command.js";
import { errorOf, type Failure } from "../failure.js";
import { commandLine } from "../target.js";
import type { HostOptions } from "./host.js";

export const HAND_OVER_SIGNAL = "SIGUSR2";
export const BACKGROUND_LOG = "runtime.log";
const LOG_CHARACTERS_SHOWN = 2000;

export interface BackgroundRequest {
  flags: CommonFlags;
  options: HostOptions;
}

export type BackgroundReply = { connection: Connection } | { status: number; failure: Failure };

/** Starts a runtime in a session of its own. It resolves once that is ready, or else throws the reason why it is not. */
export async function startInBackground(flags: CommonFlags, options: HostOptions): Promise<Connection> {
  const logPath = join(resolve(flags.state), BACKGROUND_LOG);
  const log = openLog(flags.state, logPath);
  // The build puts this script beside the command.
  const script = fileURLToPath(new URL("./background-runtime.js", import.meta.url));
  const request: BackgroundRequest = { flags: { state: flags.state, config: flags.config }, options };
  const child = fork(script, [JSON.stringify(request)], {
    detached: true,
    execArgv: [],
    stdio: ["ignore", log, log, "ipc"],
  });
  closeSync(log);
  const reply = await new Promise<BackgroundReply | undefined>((resolve, reject) => {
    child
      .once("message", resolve)
      .once("close", () => resolve(undefined))
      .once("error", reject);
  });
  if (child.connected) child.disconnect();
  child.unref();
  if (!reply) {
    const ending = child.signalCode ?? `exit ${child.exitCode}`;
    throw new UnreachableError(
      `The background runtime ended as it started, with ${ending}.\n${readFileSync(logPath, "utf8").slice(-LOG_CHARACTERS_SHOWN)}`.trim(),
      `\`${commandLine(flags, "serve")}\` runs it in the foreground.`,
    );
  }
  if ("failure" in reply) throw errorOf(reply.status, reply.failure);
  return reply.connection;
}

function openLog(stateDir: string, path: string): number {
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    return openSync(path, "a", 0o600);
  } catch (error) {
    throw new StateFolderError(`The state folder ${stateDir} cannot be used: ${(error as Error).message}`);
  }
}
