import type { Assignment, Orders, Sync } from "../model/agent-protocol.js";
import { minus, type Resources, total } from "../model/resources.js";
import { RunningAttempt, type StopReason } from "./attempt.js";
import type { AttemptResult } from "./journal.js";
import type { NodeContext } from "./node-context.js";
import { Outbox, type ReportBatch } from "./outbox.js";

const MARKED_LOST: StopReason = { observed: "node-lost", detail: "the scheduler had marked it as lost" };

/** Tracks a node's attempts, from the order to start each one until the scheduler releases its booking. */
export class Workload {
  readonly outbox = new Outbox();
  private readonly running = new Map<string, RunningAttempt>();
  private reported = new Set<string>();
  /** This promise resolves when the attempts that were marked as lost have freed their memory and GPUs. */
  private capacityFreed: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly context: NodeContext,
    private readonly capacity: Resources,
    private readonly onEnded: () => void,
  ) {}

  get isIdle(): boolean {
    return this.running.size === 0;
  }

  /** Returns true if the node lacks the capacity for another attempt like those that it runs. */
  get isFull(): boolean {
    const sizes = [...this.running.values()].map(({ assignment }) => assignment.size);
    const free = minus(this.capacity, total(sizes));
    return (
      sizes.length > 0 && sizes.every((size) => size.cpus > free.cpus || size.memoryMiB > free.memoryMiB)
    );
  }

  report(): Omit<Sync, "boot"> {
    const now = performance.now();
    for (const [id, { log }] of this.running) this.outbox.addLogs(id, log.takeDue(now));
    const batch = this.outbox.nextBatch("sync");
    const sent = new Set(batch.ended);
    // A result that must wait for the next request is still this node's, and must not be handed out again.
    const waiting = this.outbox.ended.filter((ended) => !sent.has(ended));
    const running = [
      ...[...this.running].map(([id, { startedAt, isStoring }]) => ({ id, startedAt, isStoring })),
      ...waiting.map(({ id, evidence }) => ({ id, startedAt: evidence.startedAt })),
    ];
    return { ...batch, running, reported: [...this.reported] };
  }

  acknowledge(batch: ReportBatch): void {
    this.outbox.acknowledge(batch);
    for (const { id } of batch.ended) {
      this.reported.add(id);
      this.context.journal.forget(id);
    }
  }

  /** Starts and stops attempts as the scheduler orders, and returns the number that it started. */
  applyOrders({ start, stop, booked }: Orders): number {
    const stillBooked = new Set(booked);
    for (const id of stop) this.stop(id);
    for (const [id, attempt] of this.running) {
      if (stillBooked.has(id)) continue;
      // The scheduler no longer has this booking. The task may be running elsewhere by now, so it is killed at
      // once.
      attempt.stop(MARKED_LOST, { force: true });
      this.capacityFreed = Promise.all([this.capacityFreed, attempt.result]).then(() => {});
    }
    const fresh = start.filter(({ id }) => !this.knows(id));
    for (const assignment of fresh) this.start(assignment);
    this.reported = new Set([...this.reported].filter((id) => stillBooked.has(id)));
    return fresh.length;
  }

  async endAll(detail: string): Promise<void> {
    const attempts = [...this.running.values()];
    for (const attempt of attempts) attempt.stop({ observed: "node-lost", detail });
    await Promise.all(attempts.map((attempt) => attempt.result));
  }

  finish({ ended, logs }: AttemptResult): void {
    this.running.delete(ended.id);
    this.outbox.addLogs(ended.id, logs);
    this.outbox.addEnded(ended);
    this.context.journal.end({ ended, logs: this.outbox.logsOf(ended.id) });
    const { observed, detail } = ended.evidence;
    if (observed === "launch-failed") this.context.log(`Attempt ${ended.id} could not start: ${detail}`);
    this.onEnded();
  }

  private knows(id: string): boolean {
    return this.running.has(id) || this.outbox.has(id) || this.reported.has(id);
  }

  private start(assignment: Assignment): void {
    const attempt = new RunningAttempt(this.context, assignment, this.capacityFreed);
    this.running.set(assignment.id, attempt);
    void attempt.result.then((result) => this.finish(result));
  }

  private stop(id: string): void {
    if (this.knows(id)) this.running.get(id)?.stop({});
    // The scheduler keeps the booking until it hears that the attempt is not running.
    else this.finish({ ended: { id, evidence: { endedAt: Date.now() }, stopped: true }, logs: [] });
  }
}
