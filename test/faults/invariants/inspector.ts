import type { Config } from "../../../lib/model/config.js";
import { isSpeculative, parseAttemptId, taskId } from "../../../lib/model/execution.js";
import { isOpen, roundOf, stageOf } from "../../../lib/policy/progress/progress.js";
import type { Key } from "../../../lib/store/table.js";
import type { Node } from "../world/node.js";
import type { Process } from "../world/process.js";
import type { Watcher, World } from "../world/world.js";
import { checkCapacity, checkLedger, checkQuotas } from "./capacity.js";
import { Facts, taskOf } from "./facts.js";
import { checkJob } from "./jobs.js";
import { checkTask } from "./tasks.js";
import { ensure } from "./violation.js";

/** Checks the invariants after each write to the table, each start of a process and each call by an agent. */
export class Inspector implements Watcher {
  readonly facts: Facts;

  constructor(
    private readonly world: World,
    private readonly config: Config,
  ) {
    this.facts = new Facts(world);
    world.watcher = this;
    world.table.onWrite = (key) => void this.written(key).catch((error) => world.fail(error));
  }

  started(process: Process): void {
    const { facts } = this;
    const { id, node } = process;
    ensure(3, !facts.processes.has(id), () => `${id} was started twice`);
    facts.processes.set(id, process);
    if (facts.cutOff.has(id)) return;

    const ref = parseAttemptId(id);
    const { progress } = facts.jobs.get(ref.job)!;
    const isWanted = isOpen(stageOf(progress, ref)) && roundOf(progress, ref) === ref.round;
    ensure(2, isWanted, () => `${id} started, and its task is ${stageOf(progress, ref)}`);
    ensure(7, !facts.endedAt.has(id), () => `${id} started after it had ended`);

    const live = facts.live();
    const rivals = live.filter((other) => taskOf(other.id) === taskId(ref));
    const originals = rivals.filter((other) => !isSpeculative(parseAttemptId(other.id)));
    ensure(3, originals.length <= 1, () => `${rivals.map((other) => other.id).join(" and ")} run at once`);
    if (rivals.length > 1) this.world.met("race of two copies", id);

    const holders = (processes: Process[]) => processes.map(({ assignment }) => assignment);
    const { capacity, running } = this.world.nodes.find(({ name }) => name === node)!;
    checkCapacity(node, capacity, holders([...running.values()]));
    checkQuotas(facts, this.config, holders(live));
  }

  /** Being cut off excuses a process only until its agent gets through. */
  synced({ running }: Node, sentAt: number): void {
    for (const { id, interruption } of running.values()) {
      const endedAt = this.facts.endedAt.get(id) ?? Infinity;
      ensure(7, interruption || endedAt >= sentAt, () => `${id} was marked lost, and its agent was not told`);
    }
  }

  private async written({ pk, sk }: Key): Promise<void> {
    const { facts } = this;
    const { store } = this.world;
    const id = pk.slice(pk.indexOf("#") + 1);
    if (pk === "LEDGERS") {
      const [before, after] = [facts.ledgers.get(sk), (await store.ledgers.get(sk))!];
      facts.ledgers.set(sk, after);
      checkLedger(facts, this.config, before, after);
    } else if (sk === "TASK") {
      const [before, after] = [facts.tasks.get(id), (await store.tasks.get(parseAttemptId(id)))!];
      facts.tasks.set(id, after);
      checkTask(facts, before, after);
    } else if (sk === "JOB") {
      const [before, after] = [facts.jobs.get(id), (await store.jobs.get(id))!];
      facts.jobs.set(id, after);
      facts.specs.set(id, await store.jobs.spec(id));
      checkJob(facts, before ?? after, after);
    }
  }
}
