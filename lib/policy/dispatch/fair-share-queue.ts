import { getOrInsert, groupBy } from "../../model/collections.js";
import type { JobDemand } from "../../model/load.js";
import { type Account, type Accounts, compareShares } from "./accounts.js";
import { LONG_WAIT_MS, starvedAfterMs } from "./aging.js";
import type { ResourceRequest } from "./requests.js";

/** An entry is an account's place in its parent's queue, with the request that the account would serve next. */
interface Entry {
  account: Account;
  request: ResourceRequest;
  /** The request has waited for a day, and its job runs nothing as big. */
  aged: boolean;
  /** The request is big, has waited past `starvedAfterMs`, and this account runs nothing as big. */
  starved: boolean;
}

/** Orders requests by fair share. It chooses a class, then one of its users, then one of that user's jobs. */
export class FairShareQueue {
  private readonly queues = new Map<Account | undefined, Entry[]>();
  /** Each job's requests are kept in reverse, so that the next one is last. */
  private readonly requests: Map<JobDemand, ResourceRequest[]>;
  /** This is the share of the smallest request. */
  private readonly unit: number;

  constructor(
    requests: readonly ResourceRequest[],
    private readonly accounts: Accounts,
    private readonly now: number,
  ) {
    this.unit = requests.reduce((least, { size }) => Math.min(least, accounts.shareOf(size)), 1);
    this.requests = groupBy(requests.toReversed(), ({ job }) => job);
    for (const job of this.requests.keys()) this.reorder(job);
  }

  peek(): ResourceRequest | undefined {
    return this.queues.get(undefined)?.[0]?.request;
  }

  /** Removes the request that `peek` returns. */
  pop(): void {
    const job = this.peek()?.job;
    if (!job) return;
    this.requests.get(job)?.pop();
    this.reorder(job);
  }

  /** Moves a job to its new place. It must be called whenever the job's accounts have changed. */
  reorder(job: JobDemand): void {
    let request = this.requests.get(job)?.at(-1);
    let aged: boolean | undefined;
    for (const account of this.accounts.of(job).toReversed()) {
      const queue = getOrInsert(this.queues, account.parent, () => []);
      const at = queue.findIndex((entry) => entry.account === account);
      if (at >= 0) queue.splice(at, 1);
      if (request) this.insert(queue, this.entryFor(account, request, aged));
      request = queue[0]?.request;
      aged = queue[0]?.aged;
    }
  }

  private entryFor(account: Account, request: ResourceRequest, aged?: boolean): Entry {
    const share = this.accounts.shareOf(request.size);
    const waited = this.now - request.since;
    const unserved = account.largest < share;
    return {
      account,
      request,
      aged: aged ?? (unserved && waited >= LONG_WAIT_MS),
      starved: unserved && share > this.unit && waited >= starvedAfterMs(request.size),
    };
  }

  private insert(queue: Entry[], entry: Entry): void {
    let [low, high] = [0, queue.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      const other = queue[middle];
      if (other && this.compare(other, entry) <= 0) low = middle + 1;
      else high = middle;
    }
    queue.splice(low, 0, entry);
  }

  private compare(a: Entry, b: Entry): number {
    const [one, other] = [a.request.job, b.request.job];
    const older = a.request.since - b.request.since;
    const oldestFirst = (flag: "aged" | "starved"): number =>
      a[flag] && b[flag] ? older : Number(b[flag]) - Number(a[flag]);
    return (
      one.class.tier - other.class.tier ||
      oldestFirst("aged") ||
      (a.account.level === "job" ? other.priority - one.priority : 0) ||
      oldestFirst("starved") ||
      this.compareByShare(a, b) ||
      older ||
      one.submittedAt - other.submittedAt ||
      (one.id < other.id ? -1 : 1)
    );
  }

  private compareByShare(a: Entry, b: Entry): number {
    const [one, other] = [a.request.job, b.request.job];
    if (a.account.level === "class") {
      // Classes are compared by the share that they would have after one more unit. That rounds as DUCC does:
      // capacity that does not divide evenly goes to the heavier class.
      const next = ({ account, request }: Entry): number =>
        (account.share + this.unit) / request.job.class.weight;
      return compareShares(next(a), next(b)) || other.class.weight - one.class.weight;
    }
    return one.class.policy === "FAIR_SHARE"
      ? compareShares(a.account.share, b.account.share)
      : one.submittedAt - other.submittedAt;
  }
}
