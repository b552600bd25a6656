import type { Shares } from "../../model/capacity-report.js";
import { groupBy } from "../../model/collections.js";
import type { Config } from "../../model/config.js";
import type { RunningAttempt, Snapshot } from "../../model/load.js";
import type { Resources } from "../../model/resources.js";
import { fits, NOTHING, plus, total } from "../../model/resources.js";
import type { Account } from "./accounts.js";
import { Accounts, dominantShare, totalCapacity } from "./accounts.js";
import { FairShareQueue } from "./fair-share-queue.js";
import { LicenseTracker } from "./licenses.js";
import { QuotaTracker } from "./quotas.js";
import type { Demand, GroupState, ResourceRequest } from "./requests.js";
import { capOf, gatherDemand, initialState } from "./requests.js";

/** Describes what a class, or a user within it, holds and has waiting. */
type Usage = Omit<Shares[number], "users">;

/** Reports each class's and user's share of the capacity, beside the share that is due to it. */
export function fairShares(snapshot: Snapshot): Shares {
  const demand = gatherDemand(snapshot, 0);
  const running = snapshot.nodes.flatMap((node) =>
    node.running.flatMap((attempt) => asRequest(attempt, demand)),
  );
  const waiting = waitingIn(demand);
  const capacity = totalCapacity(snapshot.nodes);
  const accounts = shareOut(capacity, [...running, ...waiting], snapshot.config);

  const isRunning = new Set(running);
  const usageOf = (name: string, requests: ResourceRequest[], account: Account | undefined): Usage => {
    const sizes = requests.filter((request) => isRunning.has(request)).map(({ size }) => size);
    const held = total(sizes);
    const tasks = requests.reduce((sum, request) => sum + request.tasks, 0);
    const [share, due] = [dominantShare(held, capacity), account?.share ?? 0];
    return { name, share, due, held, running: sizes.length, waiting: tasks - sizes.length };
  };
  const all = [...running, ...waiting].sort(
    ({ job: a }, { job: b }) => a.class.tier - b.class.tier || b.class.weight - a.class.weight,
  );
  const accountOf = ([first]: ResourceRequest[], level: Account["level"]): Account | undefined =>
    first && accounts.of(first.job).find((account) => account.level === level);
  return [...groupBy(all, ({ job }) => job.class.name)].map(([name, ofClass]) => ({
    ...usageOf(name, ofClass, accountOf(ofClass, "class")),
    users: [...groupBy(ofClass, ({ job }) => job.user)].map(([user, ofUser]) =>
      usageOf(user, ofUser, accountOf(ofUser, "user")),
    ),
  }));
}

/** Counts the waiting tasks that `fairShares` counts, by their first choice of cluster. */
export function waitingByCluster(snapshot: Snapshot): Map<string | undefined, number> {
  const waiting = new Map<string | undefined, number>();
  for (const { clusters, tasks } of waitingIn(gatherDemand(snapshot, 0)))
    waiting.set(clusters[0], (waiting.get(clusters[0]) ?? 0) + tasks);
  return waiting;
}

function waitingIn({ requests }: Demand): ResourceRequest[] {
  return requests.filter(({ attempt }) => !attempt?.speculative);
}

function asRequest(
  { job: id, group: position, size }: RunningAttempt,
  { jobs, groups }: Demand,
): ResourceRequest[] {
  const job = jobs.get(id);
  if (!job) return [];
  const where = { size, clusters: [], nodeTags: [] };
  const group =
    groups.get(id)?.get(position) ??
    initialState(job, { group: position, ready: 0, open: 0, succeeded: 0, ...where });
  return [{ job, group, kind: "waiting", tasks: 1, since: 0, ...where }];
}

/**
 * Works out the share that is due to each account. That is what the dispatcher would give out if all the capacity
 * were free and on one node. It uses the dispatcher's own queue, quotas and licences, so the two cannot disagree.
 */
function shareOut(capacity: Resources, requests: ResourceRequest[], config: Config): Accounts {
  const accounts = new Accounts(capacity);
  const quotas = new QuotaTracker(config);
  const licenses = new LicenseTracker({ config, nodes: [] });
  const queue = new FairShareQueue(
    requests.map((request) => ({ ...request, since: 0 })),
    accounts,
    0,
  );
  const given = new Map<GroupState, number>();
  let free = capacity;
  for (let request = queue.peek(); request; request = queue.peek()) {
    const { job, group, size } = request;
    const running = given.get(group) ?? 0;
    const allows = (tasks: number): boolean =>
      tasks <= Math.min(request.tasks, capOf(group).limit - running) &&
      fits(plus(NOTHING, size, tasks), free) &&
      !licenses.shortageFor(group.demand.licenses, tasks) &&
      !quotas.exceededBy(job, size, size.memoryMiB, tasks);
    // A large group grows by a hundredth at a time, which keeps the loop short on any fleet.
    const tasks = [Math.ceil((running + 1) / 100), 1].find(allows);
    if (tasks === undefined) {
      queue.pop();
      continue;
    }
    request.tasks -= tasks;
    given.set(group, running + tasks);
    free = plus(free, size, -tasks);
    accounts.charge(job, size, "held", tasks);
    quotas.charge(job, size, size.memoryMiB, "held", tasks);
    licenses.charge(group.demand.licenses, "held", tasks);
    queue.reorder(job);
  }
  return accounts;
}
