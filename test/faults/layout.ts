// This is the only file of the simulation that knows how the table's keys are laid out.
import type { Key } from "../../lib/store/table.js";

/** The first pattern that matches "PK SK" gives an item's kind. Its group is the job's, task's or node's id. */
const KINDS = {
  config: /^INBOX CONFIG$/,
  "job entry": /^INBOX JOB#(\w+)/,
  "active job": /^ACTIVE JOB#(\w+)/,
  "backlogged job": /^BACKLOG#.*#(\w+)#\d+$/,
  waiter: /^WAITING#\d+ WAITER#(\w+)/,
  backoff: /^WAITING#\d+ REST#(\w+)/,
  "held waiter": /^HELD#(\w+)/,
  notice: /^NOTICES#/,
  ledger: /^LEDGERS#\d+ (.+)/,
  job: /^JOB#(\w+) JOB$/,
  spec: /^JOB#(\w+) (?:SPEC|ITEMS)#/,
  task: /^TASK#(\S+) TASK$/,
  other: /^/,
};

export type Kind = keyof typeof KINDS;

/** No item of these kinds may be left once all work has ended. */
export const INBOX_KINDS: Kind[] = [
  "job entry",
  "active job",
  "backlogged job",
  "waiter",
  "held waiter",
  "backoff",
  "notice",
];

const PATTERNS = Object.entries(KINDS) as [Kind, RegExp][];

export function identify({ pk, sk }: Key): { kind: Kind; id: string } {
  const key = `${pk} ${sk}`;
  const [kind, pattern] = PATTERNS.find(([, pattern]) => pattern.test(key))!;
  return { kind, id: pattern.exec(key)?.[1] ?? "" };
}
