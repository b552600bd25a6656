import type { JobDemand, NodeLoad } from "../../model/load.js";
import { NOTHING, plus, type Resources, total } from "../../model/resources.js";
import { bookedOn } from "../placement/node-state.js";

/** Capacity is `held` once it is booked. It is `promised` while the plan keeps it for a task without booking it. */
export type ChargeKind = "held" | "promised";

/** An account records the capacity that a class, a user within a class, or a job holds. */
export interface Account {
  level: "class" | "user" | "job";
  parent?: Account;
  /** For a class or a user, this is any one of its jobs. */
  job: JobDemand;
  held: Resources;
  promised: Resources;
  /** This is the dominant share of the held and the promised capacity together. */
  share: number;
  /** This is the dominant share of the account's biggest attempt. */
  largest: number;
}

/** Shares are sums of fractions, so two that are equal can differ in their last digits. */
export function compareShares(a: number, b: number): number {
  return Math.abs(a - b) <= 1e-9 * Math.max(a, b) ? 0 : a - b;
}

/** A draining node counts only for what it still runs, because nothing else on it can be given out. */
export function totalCapacity(nodes: readonly NodeLoad[]): Resources {
  const alive = nodes.filter(({ state }) => state !== "down");
  return total(alive.map((node) => (node.state === "draining" ? bookedOn(node) : node.capacity)));
}

/** Returns the largest fraction that `amount` takes of any one resource. */
export function dominantShare(amount: Resources, capacity: Resources): number {
  const part = (used: number, all: number): number => (all > 0 ? used / all : 0);
  return Math.max(
    part(amount.cpus, capacity.cpus),
    part(amount.memoryMiB, capacity.memoryMiB),
    part(amount.gpus, capacity.gpus),
    part(amount.diskMiB, capacity.diskMiB),
  );
}

/** Keeps the accounts in a tree: each class has its users, and each user has jobs. */
export class Accounts {
  private readonly classes = new Map<string, { account: Account; users: Map<string, Account> }>();
  private readonly jobs = new Map<JobDemand, Account[]>();

  constructor(private readonly capacity: Resources) {}

  shareOf(amount: Resources): number {
    return dominantShare(amount, this.capacity);
  }

  /** Returns three accounts: that of the job's class, that of its user in the class, and the job's own. */
  of(job: JobDemand): readonly Account[] {
    let path = this.jobs.get(job);
    if (!path) {
      const { name } = job.class;
      const ofClass = this.classes.get(name) ?? {
        account: emptyAccount("class", job),
        users: new Map<string, Account>(),
      };
      const ofUser = ofClass.users.get(job.user) ?? emptyAccount("user", job, ofClass.account);
      path = [ofClass.account, ofUser, emptyAccount("job", job, ofUser)];
      this.classes.set(name, ofClass);
      ofClass.users.set(job.user, ofUser);
      this.jobs.set(job, path);
    }
    return path;
  }

  charge(job: JobDemand, size: Resources, kind: ChargeKind, times = 1): void {
    const share = this.shareOf(size);
    for (const account of this.of(job)) {
      account[kind] = plus(account[kind], size, times);
      account.share = this.shareOf(plus(account.held, account.promised));
      account.largest = Math.max(account.largest, share);
    }
  }
}

function emptyAccount(level: Account["level"], job: JobDemand, parent?: Account): Account {
  return { level, parent, job, held: NOTHING, promised: NOTHING, share: 0, largest: 0 };
}
