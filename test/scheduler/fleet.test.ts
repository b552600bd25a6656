import { expect, it } from "vitest";
import type { Ledger } from "../../lib/model/ledger.js";
import { loadsOf } from "../../lib/policy/placement/node-state.js";
import { aConfig, aNode } from "../support/builders.js";

const health = { strikes: 3, recent: [], aside: { since: 0, until: 20_000, failedProbes: 0 } };

function aLedger(name: string, overrides: Partial<Ledger>): Ledger {
  const agent = { capacity: aNode().capacity, tags: [] as string[] } as Ledger["agent"];
  return { name, cluster: "local", version: "1", bookings: [], seenAt: 0, agent, ...overrides };
}

it.each<[Partial<Ledger>, string]>([
  [{}, "set-aside"],
  [{ down: "it went silent" }, "up"],
  [{ draining: true }, "up"],
  [{ health }, "up"],
  [{ cluster: "other" }, "up"],
])("beside a node with %o, one that was set aside is %s", (other, state) => {
  const [bad] = loadsOf(aConfig(), [aLedger("bad", { health }), aLedger("n1", other)], [], 1000);
  expect(bad?.state).toBe(state);
});
