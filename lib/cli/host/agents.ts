import { type ChildProcess, fork } from "node:child_process";
import { fileURLToPath } from "node:url";
import type { Connection } from "../../embedded/connection.js";
import type { LocalNode } from "../../model/config.js";

export type Order =
  | { do: "start"; node: LocalNode; connection: Connection; workDir: string }
  | { do: "stop"; name: string; forGood: boolean };
export type Notice = { answers: number; error?: string } | { log: string; routine?: boolean };

/**
 * The child process in which the local nodes' agents run, apart from the runtime's busy event loop. It has a
 * process group of its own, so that Ctrl-C reaches only the command, which decides what becomes of the job.
 */
export class AgentsProcess {
  private readonly child: ChildProcess;
  private readonly ended: Promise<void>;
  private readonly awaited = new Map<number, (error?: string) => void>();
  private orders = 0;

  constructor(log: (line: string, routine: boolean) => void) {
    // The build puts it beside the command.
    this.child = fork(fileURLToPath(new URL("./local-agents.js", import.meta.url)), {
      detached: true,
      execArgv: [],
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    this.child.on("message", (notice: Notice) => {
      if ("log" in notice) log(notice.log, notice.routine ?? false);
      else this.awaited.get(notice.answers)?.(notice.error);
    });
    this.ended = new Promise<unknown>((resolve) => this.child.on("exit", resolve).on("error", resolve)).then(
      () => {
        for (const settle of this.awaited.values()) settle("the agents' process ended");
      },
    );
  }

  get isAlive(): boolean {
    return this.child.connected;
  }

  order(order: Order): Promise<void> {
    const id = this.orders++;
    return new Promise((resolve, reject) => {
      const settle = (error?: string): void => {
        this.awaited.delete(id);
        if (error === undefined) resolve();
        else reject(new Error(error));
      };
      this.awaited.set(id, settle);
      this.child.send({ ...order, id }, (error) => error && settle(error.message));
    });
  }

  /** Resolves once every agent has ended its attempts and left. */
  close(): Promise<void> {
    if (this.child.connected) this.child.disconnect();
    return this.ended;
  }
}
