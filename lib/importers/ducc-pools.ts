import { dirname, resolve } from "node:path";
import { readText } from "../formats/text.js";
import { InputError, quote } from "../model/errors.js";
import { suggest } from "../model/parse.js";
import { plural } from "../model/units.js";
import { type Diagnostics, type DuccBlock, withAncestors } from "./ducc-syntax.js";

const KEYS = ["nodefile", "parent"];
const DROPPED_KEYS = new Map([
  ["domain", "an agent names its own node"],
  ["share-quantum", "a task is given the memory that it asks for"],
  ["search-order", "a job's criteria and the selectors order the clusters"],
]);
const HOSTS_SHOWN = 5;

/** Returns a pool's cluster name. DUCC's default pool is renamed, because its dashes would read as a flag. */
export function clusterName(pool: string): string {
  return pool === "--default--" ? "default" : pool;
}

/** Returns the pool and the pools below it, all of which its fair-share work may use. */
export function poolAndDescendants(pool: DuccBlock, pools: Map<string, DuccBlock>): DuccBlock[] {
  return [...pools.values()].filter((other) => withAncestors(other, pools).includes(pool));
}

/**
 * Checks the pools' keys and node files. Nodes join a cluster by themselves, so a warning says where to start agents.
 */
export async function checkPools(pools: DuccBlock[], file: string, diagnostics: Diagnostics): Promise<void> {
  const poolOfNodeFile = new Map<string | undefined, string>();
  const poolOfHost = new Map<string, string>();
  for (const pool of pools) {
    checkKeys(pool, diagnostics);
    const { value: nodeFile, line = pool.line } = pool.pairs.get("nodefile") ?? {};
    const otherPool = poolOfNodeFile.get(nodeFile);
    poolOfNodeFile.set(nodeFile, pool.name);
    if (otherPool !== undefined) {
      const fault = nodeFile === undefined ? "both lack a nodefile" : "have the same nodefile";
      diagnostics.refuse(line, `pools ${quote(otherPool)} and ${quote(pool.name)} ${fault}`);
    } else if (nodeFile !== undefined) {
      const hosts = await readHosts(nodeFile, dirname(file), (message) => diagnostics.warn(line, message));
      for (const host of hosts) {
        const other = poolOfHost.get(host);
        if (other)
          diagnostics.refuse(line, `node ${quote(host)} is in both ${quote(other)} and ${quote(pool.name)}`);
        poolOfHost.set(host, pool.name);
      }
      const command = `drover agent --cluster ${clusterName(pool.name)}`;
      if (hosts.length > 0)
        diagnostics.warn(line, `nodes are not imported: run \`${command}\` on ${describeHosts(hosts)}`);
    }
  }
}

function checkKeys({ pairs }: DuccBlock, diagnostics: Diagnostics): void {
  for (const [key, { line }] of pairs) {
    const reason = DROPPED_KEYS.get(key);
    if (reason) diagnostics.warn(line, `${key} is left out: ${reason}`);
    else if (!KEYS.includes(key)) {
      const advice = suggest(key, [...KEYS, ...DROPPED_KEYS.keys()]);
      diagnostics.refuse(line, `a Nodepool has no key ${quote(key)}; ${advice}`);
    }
  }
}

/** Reads one host a line, and follows `import FILE`. Each file is read only once, so a loop of imports is harmless. */
async function readHosts(first: string, folder: string, warn: (message: string) => void): Promise<string[]> {
  const files = new Set([first]);
  const hosts = new Set<string>();
  for (const name of files) {
    const text = await readText(resolve(folder, name)).catch((error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      warn(
        `node file ${quote(name)} was not read (${error.problems[0]?.message}); its pool is still a cluster`,
      );
      return "";
    });
    for (const entry of text.split("\n").map((line) => line.replace(/#.*/, "").trim())) {
      const [, imported] = /^import\s+(.+)/.exec(entry) ?? [];
      if (imported) files.add(imported);
      else if (entry) hosts.add(name.endsWith(".regex") ? `the hosts that match ${entry}` : entry);
    }
  }
  return [...hosts];
}

function describeHosts(hosts: string[]): string {
  const more = hosts.length - HOSTS_SHOWN;
  return hosts.slice(0, HOSTS_SHOWN).join(", ") + (more > 0 ? ` and ${plural(more, "other")}` : "");
}
