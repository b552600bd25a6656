import { excess, fits, plus, type Resources, type Size } from "../../model/resources.js";
import { dominantShare } from "./accounts.js";
import { LONG_WAIT_MS } from "./aging.js";
import type { CandidateNodes } from "./candidates.js";
import type { Hold, NodeCapacity, NodeChoice } from "./node-capacity.js";
import type { ResourceRequest } from "./requests.js";

interface HoldOption extends NodeChoice {
  hold: Hold;
  /** The time limits of the running attempts guarantee a start by this time. */
  startsBy: number;
  /** This fraction of the node has still to come free. */
  short: number;
}

/**
 * Chooses the node to hold for a request. It takes the node where the request is sure to start first, and breaks a
 * tie by how little capacity is lacking.
 */
export function chooseHold(
  request: ResourceRequest,
  candidates: readonly CandidateNodes[],
  now: number,
): HoldOption | undefined {
  let best: HoldOption | undefined;
  for (const { size, hosts } of candidates) {
    for (const host of hosts) {
      const option = host.hold ? undefined : optionOn(host, request, size, now);
      if (option && (!best || (option.startsBy - best.startsBy || option.short - best.short) < 0))
        best = option;
    }
  }
  return best;
}

function optionOn(
  host: NodeCapacity,
  request: ResourceRequest,
  size: Size,
  now: number,
): HoldOption | undefined {
  const need = host.need(request.job, size);
  const exits: ExpectedExit[] = [];
  let withoutUnlimited = host.freeAfterStops;
  let reachable = host.freeAfterStops;
  for (const { size: held, bookedAt, startedAt = now } of host.staying) {
    const unlimited = held.timeSeconds === undefined;
    if (unlimited) withoutUnlimited = plus(withoutUnlimited, held);
    else exits.push({ at: Math.max(now, startedAt + (held.timeSeconds ?? 0) * 1000), frees: held });
    // An attempt that has no time limit, and has run for the request's whole wait, may run for days more. Its
    // capacity is not counted on, because keeping the node idle for it would gain nothing.
    if (!unlimited || bookedAt > request.since || now - request.since >= LONG_WAIT_MS) {
      reachable = plus(reachable, held);
    }
  }
  if (!fits(need, reachable)) return undefined;

  exits.sort((a, b) => a.at - b.at);
  const short = dominantShare(excess(need, host.freeAfterStops), host.node.capacity);
  const sure = firstFit(need, host.freeAfterStops, exits, now);
  // An attempt without a limit may end at any moment, and no backfilled attempt may be in the way if it does.
  const earliest = firstFit(need, withoutUnlimited, exits, now);
  const hold = { request, until: earliest?.at ?? now, spare: excess(host.freeAfterStops, need) };
  if (sure && sure.at === earliest?.at) hold.spare = excess(sure.free, need);
  return { host, size, hold, startsBy: sure?.at ?? Infinity, short };
}

interface ExpectedExit {
  at: number;
  frees: Resources;
}

function firstFit(
  need: Resources,
  freeNow: Resources,
  exits: readonly ExpectedExit[],
  now: number,
): { at: number; free: Resources } | undefined {
  let [at, free] = [now, freeNow];
  for (const exit of exits) {
    if (exit.at > at && fits(need, free)) break;
    [at, free] = [exit.at, plus(free, exit.frees)];
  }
  return fits(need, free) ? { at, free } : undefined;
}
