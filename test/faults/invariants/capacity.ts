import type { Config, Quota } from "../../../lib/model/config.js";
import { isSpeculative, parseAttemptId } from "../../../lib/model/execution.js";
import type { Ledger } from "../../../lib/model/ledger.js";
import { fits, type Resources, total } from "../../../lib/model/resources.js";
import type { Facts } from "./facts.js";
import { ensure } from "./violation.js";

interface Holder {
  id: string;
  size: Resources;
}

/** Checks one write of a ledger. */
export function checkLedger(facts: Facts, config: Config, before: Ledger | undefined, after: Ledger): void {
  const { name, bookings, down, agent } = after;
  const node = facts.world.nodes.find((one) => one.name === name)!;
  const earlier = new Map(before?.bookings.map((booking) => [booking.id, booking]));
  if (facts.world.trace)
    facts.world.note(
      `  ${name} ${down ?? ""} ${agent?.boot}: ${bookings.map(({ id, number, stop }) => `${id} #${number} ${stop?.cause ?? ""}`)}`,
    );
  if (down && !before?.down) facts.world.met("node down", name);
  if (down || agent?.boot !== node.boot) for (const { id } of bookings) facts.cutOff.add(id);

  const added = bookings.filter(({ id }) => !earlier.has(id));
  ensure(4, !down || added.length === 0, () => `${added[0]?.id} was booked on ${name}, which is down`);
  for (const { id, stop } of bookings) {
    const first = earlier.get(id)?.stop?.cause;
    ensure(
      5,
      !first || first === stop?.cause,
      () => `${id} was stopped as ${first}, and then as ${stop?.cause}`,
    );
    earlier.delete(id);
  }
  for (const id of earlier.keys()) {
    ensure(
      4,
      !node.running.has(id) || facts.cutOff.has(id),
      () => `the booking of ${id} was released while it runs`,
    );
  }
  if (added.length === 0) return;
  checkCapacity(name, node.capacity, bookings);
  // A booking that its job has outlived holds no process, and waits only for the sweeper.
  const all = [...facts.ledgers.values()].flatMap((ledger) => ledger.bookings);
  checkQuotas(
    facts,
    config,
    all.filter(({ id }) => !facts.jobs.get(parseAttemptId(id).job)?.ended),
  );
}

export function checkCapacity(node: string, capacity: Resources, holders: Holder[]): void {
  ensure(
    4,
    fits(total(holders.map(({ size }) => size)), capacity),
    () => `${node} is overbooked by ${holders.map(({ id }) => id)}`,
  );
}

export function checkQuotas(facts: Facts, config: Config, holders: Holder[]): void {
  const held = holders.map(({ id, size }) => {
    const ref = parseAttemptId(id);
    return { id, size, ref, spec: facts.specs.get(ref.job)! };
  });
  const check = (owner: string, quota: Quota, own: Holder[]) => {
    const used = { ...total(own.map(({ size }) => size)), tasks: own.length };
    for (const [dimension, limit] of Object.entries(quota)) {
      ensure(
        4,
        used[dimension as keyof Quota] <= (limit ?? Infinity),
        () => `${owner} is past its ${limit} ${dimension} with ${own.map(({ id }) => id)}`,
      );
    }
  };
  for (const { name, quota } of config.users)
    check(
      name,
      quota,
      held.filter(({ spec }) => spec.user === name),
    );
  for (const { name, quota } of config.classes)
    check(
      name,
      quota,
      held.filter(({ spec }) => spec.class.name === name),
    );
  for (const { spec, ref } of held) {
    const { name, maxRunning } = spec.groups[ref.group]!;
    if (maxRunning === undefined) continue;
    const siblings = held.filter(
      (one) => one.spec === spec && one.ref.group === ref.group && !isSpeculative(one.ref),
    );
    check(`group ${name}`, { tasks: maxRunning }, siblings);
  }
}
