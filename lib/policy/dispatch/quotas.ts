import { getOrInsert } from "../../model/collections.js";
import type { Config, Quota } from "../../model/config.js";
import type { JobDemand, NodeLoad } from "../../model/load.js";
import type { Resources } from "../../model/resources.js";
import { minimum, roundCpus } from "../../model/resources.js";
import type { ChargeKind } from "./accounts.js";
import { isPreemptable, userRule } from "./classes.js";

const QUOTA_DIMENSIONS = ["tasks", "cpus", "memoryMiB", "gpus"] as const;

type Amounts = Required<Quota>;
type Submitter = Pick<JobDemand, "user" | "class">;

/**
 * A rule is a hard limit on what a user or a class holds. An allotment limits memory in classes that cannot be
 * preempted.
 */
interface QuotaRule {
  code: "quota" | "allotment";
  owner: "user" | "class";
  name: string;
  limits: Quota;
}

type QuotaUsage = QuotaRule & Record<ChargeKind, Amounts>;

/** Describes the limit that a request would pass. The amount in `promised` is kept for requests ahead of it. */
export interface QuotaExceeded extends Omit<QuotaRule, "limits">, Record<ChargeKind, number> {
  dimension: keyof Quota;
  limit: number;
  requested: number;
}

/** Returns every limit that applies to a user in a class. Admission, sizing and dispatch all go by this list. */
function quotaRules({ user, class: schedulingClass }: Submitter, config: Config): QuotaRule[] {
  const rules: QuotaRule[] = [
    { code: "quota", owner: "user", name: user, limits: userRule(user, config).quota },
    { code: "quota", owner: "class", name: schedulingClass.name, limits: schedulingClass.quota },
    ...(isPreemptable(schedulingClass) ? [] : [allotmentRule(user, config)]),
  ];
  return rules.filter(({ limits }) => Object.keys(limits).length > 0);
}

function allotmentRule(user: string, config: Config): QuotaRule {
  const limits = { memoryMiB: userRule(user, config).allotmentMiB };
  return { code: "allotment", owner: "user", name: user, limits };
}

const UNLIMITED: Resources = { cpus: Infinity, memoryMiB: Infinity, gpus: Infinity, diskMiB: Infinity };

/** Cuts each size down to the submitter's quotas, because an attempt that grew past one would wait for ever. */
export function withinQuotas(
  sizes: Resources[] | undefined,
  submitter: Submitter,
  config: Config,
): Resources[] {
  const caps = quotaRules(submitter, config).map(({ limits }) => ({ ...UNLIMITED, ...limits }));
  return (sizes ?? [UNLIMITED]).map((size) => caps.reduce(minimum, size));
}

/** Counts how much of each quota and allotment is in use. */
export class QuotaTracker {
  isRemainderHeld = false;
  private readonly usages = new Map<string, QuotaUsage>();
  private readonly ofSubmitter = new Map<Submitter, QuotaUsage[]>();

  constructor(
    private readonly config: Config,
    nodes: readonly NodeLoad[] = [],
    jobs: ReadonlyMap<string, JobDemand> = new Map(),
  ) {
    for (const node of nodes) {
      if (node.reservation) this.allotment(node.reservation.user).held.memoryMiB += node.capacity.memoryMiB;
      const tenants = new Set<JobDemand>();
      for (const { job: id, size } of node.running) {
        const job = jobs.get(id);
        if (!job) continue;
        this.charge(job, size, tenants.has(job) ? 0 : allottedOn(node, job, size), "held");
        if (takesWholeNode(job, node)) tenants.add(job);
      }
    }
  }

  allotted(user: string): number {
    return this.allotment(user).held.memoryMiB;
  }

  /** Returns the first limit that `tasks` more attempts of this size would pass. */
  exceededBy(
    submitter: Submitter,
    size: Resources,
    allottedMiB: number,
    tasks = 1,
  ): QuotaExceeded | undefined {
    for (const usage of this.usagesOf(submitter)) {
      const { code, owner, name, limits } = usage;
      const amounts = amountsOn(usage, size, allottedMiB);
      for (const dimension of QUOTA_DIMENSIONS) {
        const [limit, requested] = [limits[dimension] ?? Infinity, amounts[dimension] * tasks];
        const [held, promised] = [usage.held[dimension], usage.promised[dimension]];
        if (requested > 0 && roundCpus(held + promised + requested) > limit) {
          return { code, owner, name, dimension, limit, held, promised, requested };
        }
      }
    }
    return undefined;
  }

  charge(submitter: Submitter, size: Resources, allottedMiB: number, kind: ChargeKind, tasks = 1): void {
    for (const usage of this.usagesOf(submitter)) {
      const amounts = amountsOn(usage, size, allottedMiB);
      for (const dimension of QUOTA_DIMENSIONS) {
        usage[kind][dimension] = roundCpus(usage[kind][dimension] + amounts[dimension] * tasks);
      }
    }
  }

  /** Keeps what is left under a limit for a large request. Smaller ones would otherwise take it for ever. */
  holdRemainder(exceeded: QuotaExceeded): void {
    const { dimension, limit, held, promised, requested } = exceeded;
    const usage = this.usages.get(keyOf(exceeded));
    if (!usage || requested > limit || held + promised >= limit) return;
    usage.promised[dimension] = roundCpus(limit - held);
    this.isRemainderHeld = true;
  }

  private usagesOf(submitter: Submitter): QuotaUsage[] {
    return getOrInsert(this.ofSubmitter, submitter, () =>
      quotaRules(submitter, this.config).map((rule) => this.usageOf(rule)),
    );
  }

  private allotment(user: string): QuotaUsage {
    return this.usageOf(allotmentRule(user, this.config));
  }

  private usageOf(rule: QuotaRule): QuotaUsage {
    const none = { tasks: 0, cpus: 0, memoryMiB: 0, gpus: 0 };
    return getOrInsert(this.usages, keyOf(rule), () => ({
      ...rule,
      held: { ...none },
      promised: { ...none },
    }));
  }
}

function keyOf({ code, owner, name }: Omit<QuotaRule, "limits">): string {
  return `${code} ${owner} ${name}`;
}

function amountsOn({ code }: QuotaRule, { cpus, memoryMiB, gpus }: Resources, allottedMiB: number): Amounts {
  return { tasks: 1, cpus, gpus, memoryMiB: code === "allotment" ? allottedMiB : memoryMiB };
}

/** A RESERVE job that runs outside its user's reserved nodes takes each node that it runs on to itself. */
export function takesWholeNode(job: JobDemand, node: NodeLoad): boolean {
  return job.class.policy === "RESERVE" && !node.isPlatform && node.reservation?.user !== job.user;
}

/** Returns what an attempt adds to its user's allotment. A reserved node has already been counted whole. */
export function allottedOn(node: NodeLoad, job: JobDemand, size: Resources): number {
  if (node.reservation?.user === job.user) return 0;
  return takesWholeNode(job, node) ? node.capacity.memoryMiB : size.memoryMiB;
}
