import type { Shares } from "../../model/capacity-report.js";
import type { JobDemand, Snapshot } from "../../model/load.js";
import { describeAmount, describeSize, roundCpus } from "../../model/resources.js";
import { plural } from "../../model/units.js";
import type { WaitReason } from "../../model/waiting.js";
import type { BlockReason } from "./candidates.js";
import { amountsOf, explainNoNodes, explainNoRoom, type NoRoom } from "./capacity-reasons.js";
import { fairShares } from "./fair-shares.js";
import type { LicenseShortage } from "./licenses.js";
import type { DispatchPlan } from "./plan.js";
import type { QuotaExceeded } from "./quotas.js";
import type { GroupCap, ResourceRequest } from "./requests.js";

export const STARTING: WaitReason = {
  code: "starting",
  numbers: {},
  message: "There is capacity for it, and it is being started.",
  remedy: "Nothing is needed.",
};

/** Explains why each attempt that the plan does not book is waiting. The result is indexed by attempt id. */
export function whyWaiting(snapshot: Snapshot, { blocked }: DispatchPlan): Map<string, WaitReason> {
  const explain = explainer(snapshot);
  return new Map(
    [...blocked].flatMap(([request, reason]) =>
      request.attempt ? [[request.attempt.id, explain(request, reason)] as const] : [],
    ),
  );
}

/** Returns a function that explains why a group's ready tasks, which have no execution yet, are not running. */
export function whyNotOpen(
  snapshot: Snapshot,
  { blocked }: DispatchPlan,
  job: string,
): (group: number) => WaitReason {
  const explain = explainer(snapshot);
  const own = [...blocked].filter(([request]) => request.kind === "ready" && request.job.id === job);
  const byGroup = new Map(own.map((one) => [one[0].group.demand.group, one]));
  return (group) => {
    const found = byGroup.get(group);
    return found ? explain(...found) : STARTING;
  };
}

export function isolatedReason(job: string, reason: string): WaitReason {
  return {
    code: "job-isolated",
    numbers: {},
    message: `Job ${job} is isolated, so that other jobs can go on: ${reason.replace(/\.$/, "")}.`,
    remedy: `It goes on by itself if the cause is removed. \`drover cancel ${job}\` ends it.`,
  };
}

/** Returns a function that puts a block reason into words. Each code in `BlockReason` has its sentences here. */
function explainer(snapshot: Snapshot): (request: ResourceRequest, blockReason: BlockReason) => WaitReason {
  let shares: Shares | undefined;
  let queued: JobDemand[] | undefined;
  const lackOfCapacity = (request: ResourceRequest, blockReason: NoRoom): WaitReason | undefined => {
    shares ??= fairShares(snapshot);
    queued ??= jobsThatWait(snapshot);
    const reason = explainNoRoom(request, blockReason, shares);
    const byOrder = !blockReason.holding && (reason?.code === "share" || reason?.code === "no-room");
    return byOrder ? withThoseAhead(reason, request, queued) : reason;
  };
  return (request, blockReason) => {
    const { job, size } = request;
    const { code } = blockReason;
    switch (code) {
      case "quota":
      case "allotment": {
        // If the limit is passed only by what is kept for others and the nodes are full, raising it would not help.
        const { held, requested, limit, candidates } = blockReason;
        const lack =
          roundCpus(held + requested) <= limit && lackOfCapacity(request, { code: "no-room", candidates });
        return lack || explainQuota(request, blockReason);
      }
      case "license":
        return explainLicense(blockReason);
      case "max-running":
      case "initialization-cap":
        return explainCap(request, blockReason);
      case "no-nodes":
        return explainNoNodes(request, snapshot.nodes);
      case "no-room":
        return lackOfCapacity(request, blockReason) ?? STARTING;
      case "no-cluster":
        return {
          code,
          numbers: amountsOf(size),
          message: `No cluster that is up and meets its criteria can hold ${describeSize(size)}.`,
          remedy: "Restore or add such a cluster, or ask for less.",
        };
      case "no-reservation":
        return {
          code,
          numbers: amountsOf(size),
          message: `Class ${job.class.name} runs on the nodes that ${job.user} has reserved, and none of them can take ${describeSize(size)}.`,
          remedy: "Reserve a node that can with `drover reserve`, or give the others back.",
        };
      case "spare-capacity":
        return {
          code,
          numbers: amountsOf(size),
          message: `This copy needs ${describeSize(size)} that no other task wants, and there is none.`,
          remedy: "It starts when the queue empties. The first attempt goes on meanwhile.",
        };
      case "preempting":
        return {
          code,
          numbers: amountsOf(blockReason.size),
          message: `Attempts on ${blockReason.host.node.name} are being stopped, and their capacity is kept for this task.`,
          remedy: "It starts once they have exited.",
        };
    }
  };
}

function jobsThatWait({ jobs, waiting }: Snapshot): JobDemand[] {
  const opened = new Set(waiting.map(({ job }) => job));
  return jobs.filter(({ id, groups }) => opened.has(id) || groups.some(({ ready }) => ready > 0));
}

/**
 * Names any earlier tier or higher priority that is waiting. Those go first whatever the shares are, so the remedy
 * is different.
 */
function withThoseAhead(
  reason: WaitReason,
  { job }: ResourceRequest,
  queued: readonly JobDemand[],
): WaitReason {
  const { tier, name, policy } = job.class;
  const earlier = queued.find((other) => other.class.tier < tier)?.class;
  if (earlier) {
    return {
      ...reason,
      numbers: { ...reason.numbers, tier, tierAhead: earlier.tier },
      message: `${reason.message} Class ${earlier.name}, in tier ${earlier.tier}, is served before tier ${tier}.`,
      remedy:
        "It starts when there is capacity that no earlier tier can use. A class of a lower tier goes sooner.",
    };
  }
  const higher = queued.find(
    (other) => other.user === job.user && other.class.name === name && other.priority > job.priority,
  );
  if (!higher || policy !== "FAIR_SHARE") return reason;
  return {
    ...reason,
    numbers: { ...reason.numbers, priority: job.priority, priorityAhead: higher.priority },
    message: `${reason.message} The user's job ${higher.id}, with priority ${higher.priority}, is served before priority ${job.priority}.`,
    remedy: "It starts when there is capacity that the other job cannot use. A higher priority goes sooner.",
  };
}

function explainQuota({ job }: ResourceRequest, exceeded: QuotaExceeded): WaitReason {
  const { code, owner, dimension, limit, held, promised, requested } = exceeded;
  const amount = (value: number): string => describeAmount(dimension, value);
  const who = owner === "user" ? `User ${job.user}` : `Class ${job.class.name}`;
  const what = code === "quota" ? "a quota" : "an allotment";
  const where = code === "quota" ? "" : " in classes that cannot be preempted";
  const kept = promised > 0 ? `, with ${amount(promised)} kept for tasks ahead of this one` : "";
  const raise = `an admin raises the ${code}${code === "quota" ? "" : ", or if it runs in a FAIR_SHARE class"}`;
  return {
    code,
    numbers: { limit, held, promised, requested },
    message: `${who} holds ${amount(held)} of ${what} of ${amount(limit)}${where}${kept}; it needs ${amount(requested)}.`,
    remedy:
      requested > limit
        ? `It can start only if it asks for less, or if ${raise}.`
        : `It starts when enough of that is given back, or if ${raise}.`,
  };
}

function explainLicense({ code, name, total, held, promised, requested }: LicenseShortage): WaitReason {
  const kept = promised > 0 ? `, and ${promised} kept for tasks ahead of this one` : "";
  return {
    code,
    numbers: { total, held, promised, requested },
    message: `It needs ${plural(requested, `${name} licence`)}. The total is ${total}, with ${held} in use${kept}.`,
    remedy:
      requested > total
        ? "It can start only if an admin raises the total, under licenses in the configuration."
        : "It starts when enough are given back, or if an admin raises the total.",
  };
}

function explainCap({ job, group }: ResourceRequest, { code, limit }: GroupCap): WaitReason {
  const { succeeded } = group.demand;
  if (code === "max-running") {
    return {
      code,
      numbers: { limit, running: group.running },
      message: `Its group may run ${plural(limit, "task")} at once.`,
      remedy: "It starts when one of them ends. A higher maxRunning lets more run.",
    };
  }
  return {
    code,
    numbers: { limit, running: group.running, succeeded },
    message: `Class ${job.class.name} holds its group to ${plural(limit, "task")} at once while ${succeeded} have succeeded.`,
    remedy: job.class.expandByDoubling
      ? "Each success lets one more run."
      : "The first success lifts the cap.",
  };
}
