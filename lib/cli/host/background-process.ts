// This is the program of a runtime in the background. `startInBackground` starts it, and waits for its one reply.
import { existsSync, ftruncateSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { closeInheritedDescriptors } from "../../agent/process/descriptors.js";
import { CONNECTION_FILE, type Connection } from "../../embedded/connection.js";
import { classify, reportFailure } from "../failure.js";
import { findRuntime, whenFolderIsFree } from "../find-runtime.js";
import { stopSignal } from "../signals.js";
import { type BackgroundReply, type BackgroundRequest, HAND_OVER_SIGNAL } from "./background.js";
import { countActiveJobs, type Host, startHost } from "./host.js";
import { startServing } from "./serving.js";

const CHECK_MS = 1000;

const { flags, options }: BackgroundRequest = JSON.parse(process.argv[2] ?? "");
const stateDir = resolve(flags.state);

function reply(message: BackgroundReply): void {
  // The command may have been interrupted, and the runtime goes on without it.
  if (process.connected) process.send?.(message, undefined, undefined, () => {});
}

/** If another runtime came first, that one does the work. */
function start(): Promise<Host | { connection: Connection }> {
  if (options.owner === "serve") return startServing(flags, options);
  return whenFolderIsFree(async () => {
    const connection = await findRuntime(stateDir, { isSuccessor: true });
    return connection ? { connection } : startHost(flags, options);
  });
}

/** Resolves when the runtime is told to stop, when its folder is removed, or when Drover left it and it has no work. */
async function untilUnneeded(host: Host, stopped: AbortSignal): Promise<void> {
  let wasIdle = false;
  while (await sleep(CHECK_MS, true, { signal: stopped }).catch(() => false)) {
    if (!existsSync(join(stateDir, CONNECTION_FILE))) return;
    if (options.owner === "serve") continue;
    // It must be idle twice, so that the last job's execution ends too. A failed call says nothing about the jobs.
    const isIdle = (await countActiveJobs(host.client).catch(() => undefined)) === 0;
    if (isIdle && wasIdle && (await host.withdrawIfIdle()) === 0) return;
    wasIdle = isIdle;
  }
}

async function run(): Promise<void> {
  const handOver = new AbortController();
  process.on(HAND_OVER_SIGNAL, () => handOver.abort());
  const stopped = AbortSignal.any([stopSignal(), handOver.signal]);
  const host = await start();
  // The log holds only what the present runtime has printed.
  if ("close" in host) ftruncateSync(process.stderr.fd);
  reply({ connection: host.connection });
  if (!("close" in host)) return;
  try {
    await Promise.race([untilUnneeded(host, stopped), host.failed]);
    if (handOver.signal.aborted) await host.handOver();
  } finally {
    await host.close();
  }
}

closeInheritedDescriptors();
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
await run().catch((error: unknown) => {
  const [status, failure] = classify(error);
  reply({ status, failure });
  process.exit(reportFailure(error, {}));
});
