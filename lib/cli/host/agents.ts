import { type ChildProcess, fork } from "node:child_process";
import { fileURLToPath } from "node:url";
import type { Connection } from "../../embedded/connection.js";
import type { LocalNode } from "../../model/config.js";

export type AgentsRequest =
  | { do: "start"; node: LocalNode; connection: Connection; workDir: string }
  | { do: "stop"; name: string; forGood: boolean };
export type AgentsMessage = { replyTo: number; error?: string } | { log: string; routine?: boolean };

/**
 * Manages the child process in which the local nodes' agents run, apart from the runtime's busy event loop.
 * The child has a process group of its own, so that Ctrl-C reaches only the command, which decides what
 * happens to the job.
 */
export class AgentsProcess {
  private readonly child: ChildProcess;
  private readonly ended: Promise<void>;
  private readonly pending = new Map<number, (error?: string) => void>();
  private nextId = 0;

  constructor(log: (line: string, routine: boolean) => void) {
    // The build puts this script beside the command.
    this.child = fork(fileURLToPath(new URL("./local-agents.js", import.meta.url)), {
      detached: true,
      execArgv: [],
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    this.child.on("message", (message: AgentsMessage) => {
      if ("log" in message) log(message.log, message.routine ?? false);
      else this.pending.get(message.replyTo)?.(message.error);
    });
    this.ended = new Promise<unknown>((resolve) => this.child.on("exit", resolve).on("error", resolve)).then(
      () => {
        for (const settle of this.pending.values()) settle("the agents' process ended");
      },
    );
  }

  get isAlive(): boolean {
    return this.child.connected;
  }

  request(request: AgentsRequest): Promise<void> {
    const id = this.nextId++;
    return new Promise((resolve, reject) => {
      const settle = (error?: string): void => {
        this.pending.delete(id);
        if (error === undefined) resolve();
        else reject(new Error(error));
      };
      this.pending.set(id, settle);
      this.child.send({ ...request, id }, (error) => error && settle(error.message));
    });
  }

  /** Resolves once every agent has ended its attempts and left. */
  close(): Promise<void> {
    if (this.child.connected) this.child.disconnect();
    return this.ended;
  }
}
