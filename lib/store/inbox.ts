import type { StoredConfig } from "../model/config.js";
import { attemptId, type JobRef, taskId } from "../model/execution.js";
import type { Backoff, InboxContent, JobEntry, Waiter } from "../model/inbox.js";
import type { TaskOutcome } from "../model/progress.js";
import type { Token } from "../model/steps.js";
import { stepSpelling } from "../model/steps.js";
import { CONFIG_KEY } from "./configs.js";
import { deserialize, serialize } from "./documents.js";
import { EXISTS, type Item, type Key, type Table, unchanged } from "./table.js";

const { pk } = CONFIG_KEY;
const jobKey = ({ job, round }: JobRef): Key => ({ pk, sk: `JOB#${job}#${round}` });
/** Each try of the state has its own item, so deleting an answered one never loses a newer token. */
const waiterKey = (waiter: Waiter): Key => ({ pk, sk: `WAITER#${attemptId(waiter)}#${waiter.tries}` });
const outcomeKey = (outcome: TaskOutcome): Key => ({ pk, sk: `OUTCOME#${taskId(outcome)}#${outcome.round}` });
const backoffKey = (backoff: Backoff): Key => ({ pk, sk: `REST#${taskId(backoff)}#${backoff.until}` });
const drainKey = (cluster: string): Key => ({ pk, sk: `DRAINING#${cluster}` });

/** All that the dispatcher is told, in one partition, so that one consistent query reads it. */
export class Inbox {
  constructor(private readonly table: Table) {}

  async read(): Promise<InboxContent> {
    const items = await this.table.query({ pk });
    const all = (kind: string): Item[] => items.filter(({ sk }) => sk.startsWith(kind));
    return {
      config: all(CONFIG_KEY.sk).map(({ data }) => deserialize<StoredConfig>(data))[0],
      jobs: all("JOB#").map(toJobEntry),
      waiters: all("WAITER#").map(({ data, token, roomOn }) => ({
        ...stepSpelling.read(deserialize<Waiter>(data)),
        token: String(token),
        roomOn: roomOn as string | undefined,
      })),
      outcomes: all("OUTCOME#").map(({ data }) => deserialize(data)),
      backoffs: all("REST#").map(({ data }) => deserialize(data)),
      drainingClusters: all("DRAINING#").map(({ cluster }) => String(cluster)),
    };
  }

  async activate({ job, round, executionArn, since }: JobEntry): Promise<void> {
    await this.table.update(jobKey({ job, round }), {
      set: Object.entries({ job, generation: round, executionArn, since }),
    });
  }

  async saveJobToken(job: JobRef, { token, tries }: Token): Promise<void> {
    await this.table.update(jobKey(job), {
      set: Object.entries({ token, tries }),
      when: [EXISTS, { path: "tries", atMost: tries }],
    });
  }

  async dropJobToken(job: JobEntry): Promise<void> {
    await this.table.update(jobKey(job), { remove: ["token"], when: [unchanged("token", job.token)] });
  }

  async orphan(job: JobRef): Promise<void> {
    await this.table.update(jobKey(job), { set: [["orphaned", true]], when: [EXISTS] });
  }

  async deactivate(job: JobRef): Promise<void> {
    await this.table.delete(jobKey(job));
  }

  /** For the entry of a call that died before it stored its job, unless another call has announced it since. */
  async dropUnstored(job: JobEntry): Promise<void> {
    await this.table.delete(jobKey(job), [unchanged("since", job.since)]);
  }

  async addWaiter(waiter: Waiter): Promise<void> {
    const { token, ...others } = waiter;
    await this.table.put({ ...waiterKey(waiter), token, data: serialize(stepSpelling.write(others)) });
  }

  async nominateNode(waiter: Waiter, node: string): Promise<void> {
    await this.table.update(waiterKey(waiter), { set: [["roomOn", node]], when: [EXISTS] });
  }

  async addOutcome(outcome: TaskOutcome): Promise<void> {
    await this.table.put({ ...outcomeKey(outcome), data: serialize(outcome) });
  }

  async addBackoff(backoff: Backoff): Promise<void> {
    await this.table.put({ ...backoffKey(backoff), data: serialize(backoff) });
  }

  /** Removes what the dispatcher has dealt with. */
  clear({
    waiters,
    outcomes,
    backoffs,
  }: Pick<InboxContent, "waiters" | "outcomes" | "backoffs">): Promise<void> {
    return this.table.deleteMany([
      ...waiters.map(waiterKey),
      ...outcomes.map(outcomeKey),
      ...backoffs.map(backoffKey),
    ]);
  }

  async drainingClusters(): Promise<string[]> {
    return (await this.table.query({ pk, prefix: drainKey("").sk })).map(({ cluster }) => String(cluster));
  }

  async setDraining(cluster: string, draining: boolean): Promise<void> {
    await (draining
      ? this.table.put({ ...drainKey(cluster), cluster })
      : this.table.delete(drainKey(cluster)));
  }
}

function toJobEntry({ job, generation, executionArn, since, token, orphaned }: Item): JobEntry {
  return { job, round: generation, executionArn, since, token, orphaned } as JobEntry;
}
