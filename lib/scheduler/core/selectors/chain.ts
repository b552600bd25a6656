import type { Attempt, SelectorCall } from "../../../model/attempt.js";
import type { Cluster, Selector } from "../../../model/config.js";
import type { NodeSummary } from "../../../model/load.js";
import type { Size } from "../../../model/resources.js";
import { atRandom, loadOf, mostFree, type Selection } from "../../../policy/placement/selection.js";
import { askScript } from "./script.js";

export { checkScripts } from "./script.js";

export interface SelectorInput {
  job: { id: string; name: string; user: string; class: string };
  task: { group: string; index: number; attempt: number; size: Size; earlier: Attempt[] };
  /** There is at least one candidate. */
  candidates: Cluster[];
  nodes: NodeSummary[];
  selectors: Selector[];
}

export interface SelectorEffects {
  random(): number;
  timed(call: SelectorCall, milliseconds: number): void;
}

export interface ChainResult extends Selection {
  /** These are the calls that picked no cluster. */
  declined: SelectorCall[];
  /** It is true if load alone decided, so that another candidate with free capacity would do as well. */
  byLoad: boolean;
}

/** Asks the selectors in order until one picks a candidate. `most-free` always ends the chain. */
export async function runSelectors(input: SelectorInput, effects: SelectorEffects): Promise<ChainResult> {
  const declined: SelectorCall[] = [];
  for (const selector of input.selectors) {
    if ("builtin" in selector) return { ...askBuiltin(selector.builtin, input, effects), declined };
    const { call, milliseconds } = await askScript(selector, scriptView(input));
    effects.timed(call, milliseconds);
    const { outcome, cluster = "", detail = "" } = call;
    if (outcome === "selected") return { cluster, rationale: detail, declined, byLoad: false };
    declined.push(call);
  }
  return { ...askBuiltin("most-free", input, effects), declined };
}

function askBuiltin(
  builtin: Extract<Selector, { builtin: string }>["builtin"],
  { candidates, task, nodes }: SelectorInput,
  effects: SelectorEffects,
): Omit<ChainResult, "declined"> {
  const startedAt = performance.now();
  const byLoad = builtin === "most-free";
  const selection = byLoad
    ? mostFree(candidates, task.size, nodes)
    : atRandom(candidates, () => effects.random());
  effects.timed(
    { selector: builtin, outcome: "selected", cluster: selection.cluster, detail: selection.rationale },
    performance.now() - startedAt,
  );
  return { ...selection, byLoad };
}

/**
 * Builds the argument of a selector script. Users' scripts depend on these names, so they are listed one by one,
 * and never copied from a stored type.
 */
function scriptView({ job, task, candidates, nodes }: SelectorInput): Parameters<typeof askScript>[1] {
  const sizeOf = ({ cpus, memoryMiB, gpus, diskMiB, timeSeconds }: Size): Size => ({
    cpus,
    memoryMiB,
    gpus,
    diskMiB,
    timeSeconds,
  });
  return {
    job: { id: job.id, name: job.name, user: job.user, class: job.class },
    task: {
      group: task.group,
      index: task.index,
      attempt: task.attempt,
      ...sizeOf(task.size),
      earlier: task.earlier.map((attempt) => {
        const { number, cluster, node, cause, exitCode, peakMiB } = attempt;
        return { number, cluster, node, cause, exitCode, peakMiB, ...sizeOf(attempt) };
      }),
    },
    clusters: candidates.map((cluster) => ({
      name: cluster.name,
      id: cluster.id,
      version: cluster.version,
      tags: cluster.tags,
      backend: cluster.backend.type,
      load: loadOf(cluster, task.size, nodes),
    })),
  };
}
