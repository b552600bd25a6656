import { type Database, sortable } from "../disk/database.js";
import type { StackFunction } from "../template/stack.js";
import { checkSize, type Functions } from "./functions.js";

const PREFIX = "queue ";
const MAX_EVENT_BYTES = 1024 * 1024;
// Lambda waits a minute or two. Here, as with the schedule, a second stands for a minute.
const RETRY_DELAY_MS = 1000;

interface Entry {
  handlerName: string;
  payload: string;
}

/** Runs Lambda's asynchronous invocations. An event stays on disk until its function has finished with it. */
export class InvocationQueue {
  private readonly ready: { key: string; failures: number }[] = [];
  private lastNumber = 0;
  private active = false;

  constructor(
    private readonly database: Database,
    private readonly functions: Functions,
    private readonly onError: (error: unknown) => void,
  ) {
    functions.on("finished", () => this.drain());
  }

  /** Loads the events that earlier runtimes left. It must be called before any event is added. */
  async load(): Promise<void> {
    for await (const [number] of this.database.entries(PREFIX)) {
      this.ready.push({ key: PREFIX + number, failures: 0 });
      this.lastNumber = Number(number);
    }
  }

  add({ handlerName }: StackFunction, payload: string): void {
    checkSize(payload, MAX_EVENT_BYTES);
    const key = PREFIX + sortable(++this.lastNumber);
    this.database.put(key, JSON.stringify({ handlerName, payload } satisfies Entry));
    this.ready.push({ key, failures: 0 });
    this.drain();
  }

  resume(): void {
    this.active = true;
    this.drain();
  }

  halt(): void {
    this.active = false;
  }

  private drain(): void {
    while (this.active && this.functions.hasCapacity) {
      const next = this.ready.shift();
      if (!next) return;
      this.deliver(next.key, next.failures).catch(this.onError);
    }
  }

  private async deliver(key: string, failures: number): Promise<void> {
    const { handlerName, payload }: Entry = JSON.parse(this.database.get(key) ?? "");
    const target = this.functions.find(handlerName);
    const { errorType } = await this.functions.invoke(target, payload);
    if (!this.active) return;
    if (errorType && failures < target.retries) {
      const retry = (): void => {
        this.ready.push({ key, failures: failures + 1 });
        this.drain();
      };
      setTimeout(retry, RETRY_DELAY_MS * (failures + 1)).unref();
    } else {
      this.database.delete(key);
    }
  }
}
