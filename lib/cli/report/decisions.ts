import type { TaskReport } from "../../model/report.js";
import { plural } from "../../model/units.js";
import { oneLine } from "../text.js";

/**
 * Describes where each group's tasks first went, and why. It is empty if one cluster was used and no selector failed.
 */
export function placements(tasks: readonly TaskReport[]): string[] {
  const firsts = tasks.flatMap(({ group, attempts: [first] }) => (first ? [{ group, ...first }] : []));
  const faults = firsts.flatMap(({ group, selectors = [] }) =>
    selectors
      .filter(({ outcome }) => outcome !== "selected" && outcome !== "no-preference")
      .map(({ selector, outcome, detail }) => ({
        key: JSON.stringify([selector, outcome]),
        sentence: `${oneLine(group)}: selector ${selector} was passed over (${outcome})${detail ? `: ${detail}` : ""}`,
      })),
  );
  const places = new Map<string, { group: string; cluster: string; rationale: string; tasks: number }>();
  for (const { group, cluster, rationale } of firsts) {
    const key = JSON.stringify([group, cluster]);
    places.set(key, { group, cluster, rationale, tasks: (places.get(key)?.tasks ?? 0) + 1 });
  }
  const several = new Set(tasks.flatMap(({ attempts }) => attempts.map(({ cluster }) => cluster))).size > 1;
  return [
    ...new Map(faults.map(({ key, sentence }) => [key, sentence])).values(),
    ...[...(several ? places.values() : [])].map(
      ({ group, cluster, rationale, tasks }) =>
        `${oneLine(group)}: ${plural(tasks, "task")} sent to ${cluster}: ${rationale}`,
    ),
  ];
}
