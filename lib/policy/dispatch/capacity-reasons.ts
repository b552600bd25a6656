import type { Shares } from "../../model/capacity-report.js";
import { MAX_BOOKINGS } from "../../model/ledger.js";
import type { NodeLoad } from "../../model/load.js";
import { describeSize, excess, fits, minus, NOTHING, type Resources, total } from "../../model/resources.js";
import { plural } from "../../model/units.js";
import type { WaitReason } from "../../model/waiting.js";
import { splitTags } from "../placement/capabilities.js";
import { compareShares, dominantShare } from "./accounts.js";
import type { BlockReason } from "./candidates.js";
import type { ResourceRequest } from "./requests.js";

export type NoRoom = Extract<BlockReason, { code: "no-room" }>;

export function amountsOf({ cpus, memoryMiB, gpus, diskMiB }: Resources): Record<string, number> {
  return { cpus, memoryMiB, gpus, diskMiB };
}

export function explainNoNodes(
  { size, clusters, nodeTags: required }: ResourceRequest,
  all: readonly NodeLoad[],
): WaitReason {
  const { nodeTags, capabilities } = splitTags(required);
  const nodes = all.filter(({ cluster }) => clusters.includes(cluster));
  const faults = nodes.map(({ state, largest, tags, reservation }) => {
    if (!fits(size, largest)) return "tooSmall";
    if (!nodeTags.every((tag) => tags.includes(tag))) return "untagged";
    if (state === "down" || state === "draining") return state;
    if (!required.every((tag) => tags.includes(tag))) return "outdated";
    return reservation ? "reserved" : "tooSmall";
  });
  const words = {
    tooSmall: "too small",
    untagged: `without ${nodeTags.join(" and ")}`,
    outdated: `with an older agent that lacks ${capabilities.join(" or ")}`,
    down: "down",
    draining: "draining",
    reserved: "reserved by someone else",
  };
  const counts = [...new Set(faults)].map(
    (fault) => [fault, faults.filter((one) => one === fault).length] as const,
  );
  const detail = counts.map(([fault, count]) => `${count} ${words[fault]}`).join(", ");
  const where = clusters.join(" or ");
  return {
    code: "no-nodes",
    numbers: { ...amountsOf(size), nodes: nodes.length, ...Object.fromEntries(counts) },
    message:
      nodes.length === 0
        ? `No node has joined ${where}.`
        : `No node of ${where} can take ${describeSize(size)}: ${detail}.`,
    remedy: faults.includes("outdated")
      ? "Upgrade Drover on those nodes, and start their agents again."
      : faults.includes("draining")
        ? "End the drain with `drover nodes restore NODE` or `drover clusters restore CLUSTER`."
        : `Join a machine with \`drover agent --cluster ${clusters[0]}\`${faults.includes("down") ? ", or start an agent that is down" : ""}.`,
  };
}

/** Returns undefined if a node is free after all, which means that the task only waits for others to be opened. */
export function explainNoRoom(
  request: ResourceRequest,
  { candidates, holding }: NoRoom,
  shares: Shares,
): WaitReason | undefined {
  const { job } = request;
  const options = candidates.flatMap(({ size, hosts }) =>
    hosts.map((host) => {
      const need = host.need(job, size);
      return { host, size, need, short: dominantShare(excess(need, host.free), host.node.capacity) };
    }),
  );
  if (options.some(({ host, size }) => host.canStart(job, size))) return undefined;
  const { host, size, need } =
    options.find((option) => option.host === holding) ??
    options.reduce((best, option) => (option.short < best.short ? option : best));
  const { node, hold } = host;
  const free = excess(host.free, NOTHING);
  const numbers = {
    ...amountsOf(size),
    nodes: options.length,
    freeCpus: free.cpus,
    freeMemoryMiB: free.memoryMiB,
    freeGpus: free.gpus,
    freeDiskMiB: free.diskMiB,
  };

  if (options.every((option) => option.host.node.state !== "up")) {
    return {
      code: "set-aside",
      numbers,
      message:
        "Every node that could run it has been set aside for failing, and takes one attempt at a time.",
      remedy: "A probe that succeeds restores a node, and so does `drover nodes restore`.",
    };
  }
  if (host.isLedgerFull && fits(need, free)) {
    return {
      code: "no-room",
      numbers: { ...numbers, limit: MAX_BOOKINGS },
      message: `Node ${node.name} runs ${MAX_BOOKINGS} attempts, which is the most that one node may run at once.`,
      remedy:
        "It starts when one of them ends. To run more at once, divide the machine among several agents.",
    };
  }
  if (hold && !holding && fits(need, free)) {
    const { job: other, size: wanted } = hold.request;
    return {
      code: "held",
      numbers: { ...numbers, heldCpus: wanted.cpus, heldMemoryMiB: wanted.memoryMiB },
      message: `The capacity on ${node.name} is held for a task of job ${other.id}, which needs ${describeSize(wanted)} and has waited its turn.`,
      remedy: "It starts after that task, or before it if a time limit shows that it will be out of the way.",
    };
  }

  const idle = minus(node.capacity, total(node.running.map((attempt) => attempt.size)));
  const wanted =
    need === size ? describeSize(size) : "a node to itself, or one that no RESERVE job has taken";
  const given = fits(need, idle) ? ", once the tasks ahead of it have theirs" : "";
  const avoided = request.attempt?.avoid.filter(
    (name) => !options.some(({ host }) => host.node.name === name),
  );
  const keptOff = avoided?.length
    ? ` It keeps off ${avoided.join(" and ")}, where it failed or straggled.`
    : "";
  const lack = `It needs ${wanted}. Of ${plural(options.length, "node")} that could run it, ${node.name} is nearest, with ${describeSize(free)} free${given}.${keptOff}`;
  if (holding) {
    return {
      code: "no-room",
      numbers,
      message: `${lack} Capacity there is being held for it.`,
      remedy: "It starts when enough of what runs there has ended.",
    };
  }
  return (
    explainShare(request, shares, numbers) ?? {
      code: "no-room",
      numbers,
      message: lack,
      remedy:
        "It starts when running tasks end, or when a node is added. Asking for less may start it sooner.",
    }
  );
}

/** Fair share is the reason if the user already holds the share that is due, and someone else is waiting too. */
function explainShare(
  { job }: ResourceRequest,
  shares: Shares,
  numbers: WaitReason["numbers"],
): WaitReason | undefined {
  const ofClass = shares.find(({ name }) => name === job.class.name);
  const own = ofClass?.users.find(({ name }) => name === job.user);
  const rivals = shares.flatMap(({ users }) => users).filter((user) => user !== own && user.waiting > 0);
  if (!own || rivals.length === 0 || compareShares(own.share, own.due) < 0) return undefined;
  // When users outnumber the slots, one who holds nothing is simply next in line.
  if (own.share === 0 && ofClass?.due !== 0) return undefined;
  const percent = (fraction: number): string => `${Number((fraction * 100).toFixed(1))}%`;
  return {
    code: "share",
    numbers: { ...numbers, share: own.share, due: own.due, othersWaiting: rivals.length },
    message: `User ${job.user} holds ${percent(own.share)} of the capacity in class ${job.class.name} and is due ${percent(own.due)}, while others wait.`,
    remedy: "It starts when the user's own tasks end or the others need less. A heavier class is due more.",
  };
}
