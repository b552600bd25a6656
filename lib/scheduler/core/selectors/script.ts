import { z } from "zod";
import type { SelectorCall } from "../../../model/attempt.js";
import type { Selector } from "../../../model/config.js";
import { InputError, type Problem } from "../../../model/errors.js";
import { shorten } from "../../../model/payload-limits.js";
import { formatSeconds } from "../../../model/units.js";
import type { ScriptEnd } from "./protocol.js";
import { runScript } from "./sandbox.js";

type ScriptSelector = Extract<Selector, { script: string }>;

/** A selector's text is cut to this length, because every attempt stores what its selectors said. */
const MAX_TEXT_LENGTH = 500;
/** A script gets at least this long to load, so that a busy machine does not cause a configuration to be refused. */
const MIN_CHECK_SECONDS = 2;

const answerSchema = z.object({ cluster: z.string().nullish(), rationale: z.string().nullish() }).nullable();

/**
 * Calls one script. Even a script that fails gives a `SelectorCall`, whose `detail` holds the rationale or the
 * fault.
 */
export async function askScript(
  { script, source, timeoutSeconds, properties }: ScriptSelector,
  view: { job: unknown; task: unknown; clusters: { name: string }[] },
): Promise<{ call: SelectorCall; milliseconds: number }> {
  const argument = JSON.stringify({ ...view, properties });
  const { end, milliseconds } = await runScript({ name: script, source, argument }, timeoutSeconds);
  const names = view.clusters.map(({ name }) => name);
  const { outcome, cluster, detail = "" } = judge(end, names, timeoutSeconds);
  const call: SelectorCall = { selector: script, outcome, detail: shorten(detail, MAX_TEXT_LENGTH) };
  if (cluster !== undefined)
    call.cluster = outcome === "selected" ? cluster : shorten(cluster, MAX_TEXT_LENGTH);
  return { call, milliseconds };
}

function judge(end: ScriptEnd, candidates: string[], timeoutSeconds: number): Omit<SelectorCall, "selector"> {
  if (end.outcome === "timeout") {
    return { outcome: "timeout", detail: `gave no answer within ${formatSeconds(timeoutSeconds)}` };
  }
  if (end.outcome === "error") {
    return { outcome: "error", detail: end.line ? `line ${end.line}: ${end.message}` : end.message };
  }
  const { json = "null" } = end;
  const answer = answerSchema.safeParse(parseJson(json));
  if (!answer.success) {
    return {
      outcome: "error",
      detail: `must return nothing, or { cluster, rationale } as strings, not ${json}`,
    };
  }
  const { cluster, rationale } = answer.data ?? {};
  if (!cluster) return { outcome: "no-preference", detail: rationale ?? "the script had no preference" };
  if (!candidates.includes(cluster)) {
    return { outcome: "not-a-candidate", cluster, detail: `the candidates were ${candidates.join(", ")}` };
  }
  return { outcome: "selected", cluster, detail: rationale ?? "the script gave no rationale" };
}

/** The text may not be JSON, because a script can replace the `JSON.stringify` that its answer passes through. */
function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Loads each script without calling it, and refuses those that could never answer. */
export async function checkScripts(selectors: Selector[]): Promise<void> {
  const problems: Problem[] = [];
  for (const [at, selector] of selectors.entries()) {
    if (!("script" in selector)) continue;
    const { script, source } = selector;
    const seconds = Math.max(selector.timeoutSeconds, MIN_CHECK_SECONDS);
    const { end } = await runScript({ name: script, source }, seconds);
    const place = { path: ["selectors", at, "script"], file: script };
    if (end.outcome === "timeout") {
      problems.push({ ...place, message: `was still loading after ${formatSeconds(seconds)}` });
    } else if (end.outcome === "error") {
      problems.push({
        ...place,
        line: end.line,
        column: end.column,
        message: shorten(end.message, MAX_TEXT_LENGTH),
      });
    }
  }
  if (problems.length > 0) throw new InputError(problems);
}
