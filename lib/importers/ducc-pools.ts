import { dirname, resolve } from "node:path";
import { readText } from "../formats/text.js";
import { InputError, quote } from "../model/errors.js";
import { suggest } from "../model/parse.js";
import { plural } from "../model/units.js";
import { type Block, type Findings, lineageOf } from "./ducc-syntax.js";

const KEYS = ["nodefile", "parent"];
const DROPPED_KEYS = new Map([
  ["domain", "an agent names its own node"],
  ["share-quantum", "a task is given the memory that it asks for"],
  ["search-order", "a job's criteria and the selectors order the clusters"],
]);
const HOSTS_SHOWN = 5;

/** A name that starts with dashes would read as an option on a command line. */
export function clusterName(pool: string): string {
  return pool === "--default--" ? "default" : pool;
}

/** The pool and those below it, into which its fair-share work may spill. */
export function poolAndDescendants(pool: Block, pools: Map<string, Block>): Block[] {
  return [...pools.values()].filter((other) => lineageOf(other, pools).includes(pool));
}

/** Checks the pools' keys and node files. Nodes join a cluster by themselves, so their names become advice. */
export async function checkPools(pools: Block[], file: string, findings: Findings): Promise<void> {
  const poolOfNodeFile = new Map<string | undefined, string>();
  const poolOfHost = new Map<string, string>();
  for (const pool of pools) {
    checkKeys(pool, findings);
    const { value: nodeFile, line = pool.line } = pool.pairs.get("nodefile") ?? {};
    const rival = poolOfNodeFile.get(nodeFile);
    poolOfNodeFile.set(nodeFile, pool.name);
    if (rival !== undefined) {
      const fault = nodeFile === undefined ? "both lack a nodefile" : "have the same nodefile";
      findings.refuse(line, `pools ${quote(rival)} and ${quote(pool.name)} ${fault}`);
    } else if (nodeFile !== undefined) {
      const hosts = await readHosts(nodeFile, dirname(file), (message) => findings.warn(line, message));
      for (const host of hosts) {
        const other = poolOfHost.get(host);
        if (other)
          findings.refuse(line, `node ${quote(host)} is in both ${quote(other)} and ${quote(pool.name)}`);
        poolOfHost.set(host, pool.name);
      }
      const command = `drover agent --cluster ${clusterName(pool.name)}`;
      if (hosts.length > 0)
        findings.warn(line, `nodes are not imported: run \`${command}\` on ${listed(hosts)}`);
    }
  }
}

function checkKeys({ pairs }: Block, findings: Findings): void {
  for (const [key, { line }] of pairs) {
    const reason = DROPPED_KEYS.get(key);
    if (reason) findings.warn(line, `${key} is left out: ${reason}`);
    else if (!KEYS.includes(key)) {
      const advice = suggest(key, [...KEYS, ...DROPPED_KEYS.keys()]);
      findings.refuse(line, `a Nodepool has no key ${quote(key)}; ${advice}`);
    }
  }
}

/** A host a line, following `import FILE`. Each file is read once, so imports may loop. */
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

function listed(hosts: string[]): string {
  const more = hosts.length - HOSTS_SHOWN;
  return hosts.slice(0, HOSTS_SHOWN).join(", ") + (more > 0 ? ` and ${plural(more, "other")}` : "");
}
