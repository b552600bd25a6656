import { once } from "node:events";
import { join } from "node:path";
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from "node:worker_threads";
import type { ScriptReply, ScriptRequest } from "./protocol.js";

interface Sandbox {
  worker: Worker;
  port: MessagePort;
  /** The signal is aborted when the worker dies. */
  death: AbortSignal;
}

let current: Sandbox | undefined;
let queue: Promise<unknown> = Promise.resolve();

/** Runs scripts one at a time, so that none is charged for another's time. It rejects only if no worker can start. */
export function runScript(request: ScriptRequest, timeoutSeconds: number): Promise<ScriptReply> {
  const call = queue.then(async () => {
    if (!current || current.death.aborted) current = await start();
    const reply = await ask(current, request, timeoutSeconds * 1000);
    if (reply.spoiled) {
      await current.worker.terminate();
      current = undefined;
    }
    return reply;
  });
  queue = call.catch(() => {});
  return call;
}

async function start(): Promise<Sandbox> {
  const { port1: port, port2: workerPort } = new MessageChannel();
  const worker = new Worker(join(import.meta.dirname, "selector-worker.cjs"), {
    workerData: workerPort,
    transferList: [workerPort],
    env: {},
    execArgv: [],
  });
  const death = new AbortController();
  worker.on("error", (error) => death.abort(error)).on("exit", () => death.abort());
  await once(port, "message", { signal: death.signal }).catch(() => Promise.reject(death.signal.reason));
  // From here on the process is kept alive only while a reply is awaited.
  worker.unref();
  return { worker, port, death: death.signal };
}

/** The timeout is enforced from outside the worker, because QuickJS checks no deadline inside a slow built-in. */
async function ask(
  { port, death }: Sandbox,
  request: ScriptRequest,
  timeoutMs: number,
): Promise<ScriptReply> {
  const startedAt = performance.now();
  const wait = new AbortController();
  const giveUp = (): void => wait.abort();
  const timer = setTimeout(giveUp, timeoutMs);
  death.addEventListener("abort", giveUp);
  try {
    port.postMessage(request);
    const [reply] = await once(port, "message", { signal: wait.signal });
    return reply;
  } catch {
    // A busy main thread can reach the timer before a reply that came in time.
    const unread: ScriptReply | undefined = receiveMessageOnPort(port)?.message;
    if (unread && unread.milliseconds <= timeoutMs) return unread;
    return {
      end: death.aborted
        ? { outcome: "error", message: `stopped the script engine (${death.reason})` }
        : { outcome: "timeout" },
      milliseconds: performance.now() - startedAt,
      spoiled: true,
    };
  } finally {
    clearTimeout(timer);
    death.removeEventListener("abort", giveUp);
  }
}
