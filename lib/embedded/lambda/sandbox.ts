import { devNull } from "node:os";
import { Worker } from "node:worker_threads";
import { messageOf } from "../errors.js";
import type { Request, Response } from "../http/messages.js";
import {
  type FromWorker,
  failure,
  type HostedFunction,
  inBatches,
  type Result,
  type ToWorker,
} from "./protocol.js";

export interface SandboxHost {
  workerFile: string;
  functions: HostedFunction[];
  /** Answers a handler's call to AWS. It never rejects. */
  serve(request: Request): Promise<Response>;
  log(text: string): void;
}

/** A handler sees only these variables, besides its own. */
const ENVIRONMENT = {
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
};

/** Once an invocation has timed out, the others on its thread have this long to finish. */
const GRACE_MS = 2000;

/** Runs handlers in one worker thread. A handler can be stopped only by ending the thread, so a timeout retires it. */
export class Sandbox {
  /** It is true once new invocations must go to another sandbox. */
  retired = false;
  readonly exited: Promise<void>;
  private readonly worker: Worker;
  private readonly running = new Map<number, (result: Result) => void>();
  private readonly timedOut = new Set<string>();
  private readonly post = inBatches<ToWorker>((messages) => this.worker.postMessage(messages));
  private lastId = 0;

  constructor(private readonly host: SandboxHost) {
    this.worker = new Worker(host.workerFile, { workerData: host.functions, env: ENVIRONMENT, execArgv: [] });
    let reason = "The function's thread was stopped.";
    this.worker.on("message", (messages: FromWorker[]) => {
      for (const message of messages) this.receive(message);
    });
    this.worker.on("error", (error) => {
      reason = messageOf(error);
    });
    this.exited = new Promise((resolve) => {
      this.worker.on("exit", () => {
        this.retired = true;
        for (const finish of this.running.values()) finish(failure("Runtime.ExitError", reason));
        resolve();
      });
    });
  }

  invoke(name: string, payload: string, timeoutSeconds: number): Promise<Result> {
    return new Promise((resolve) => {
      const id = ++this.lastId;
      const finish = (result: Result): void => {
        clearTimeout(timer);
        this.running.delete(id);
        resolve(result);
      };
      const timer = setTimeout(() => {
        this.retired = true;
        this.timedOut.add(name);
        setTimeout(() => this.stop(), GRACE_MS).unref();
        finish(failure("Sandbox.Timedout", `Task timed out after ${timeoutSeconds.toFixed(2)} seconds`));
      }, timeoutSeconds * 1000);
      this.running.set(id, finish);
      this.post({ kind: "invoke", id, name, payload, deadline: Date.now() + timeoutSeconds * 1000 });
    });
  }

  warm(): void {
    this.post({ kind: "warm" });
  }

  stop(): Promise<void> {
    void this.worker.terminate();
    return this.exited;
  }

  private receive(message: FromWorker): void {
    if (message.kind === "result") {
      this.running.get(message.id)?.(message.result);
    } else if (message.kind === "log") {
      this.host.log(message.text);
    } else if (!this.timedOut.has(message.name)) {
      // A lease is safe only if its holder makes no write after its timeout, so such a call is never answered.
      void this.host
        .serve(message.request)
        .then((response) => this.post({ kind: "response", id: message.id, response }));
    }
  }
}
