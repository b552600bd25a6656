import type { JobSpec } from "../../model/job.js";
import type { Progress } from "../../model/progress.js";
import { givenResources, type Size } from "../../model/resources.js";
import { groupInRound } from "./progress.js";
import { indexesOf, valueAt } from "./run-lengths.js";

/**
 * Returns a function that says which of a retry's resources apply to a group's tasks of one round. An amount that is
 * given for a whole job is usually meant for its small tasks, so it lowers a request only if it lowers them all.
 */
export function retryResources(
  spec: JobSpec,
  before: Progress,
  isWholeJob: boolean,
  given: Partial<Size>,
): (position: number, round: number) => Partial<Size> {
  const keys = givenResources(given);
  if (!isWholeJob || keys.length === 0) return () => given;
  const requestOf = (position: number, round: number): Size =>
    groupInRound(spec, before, position, round).resources;
  const lowers = (key: keyof Size, request: Size): boolean =>
    (given[key] ?? Infinity) < (request[key] ?? Infinity);

  const requests = before.groups.flatMap(({ stages, rounds }, position) => {
    const retried = [...indexesOf(stages, "failed", "cancelled")].map((index) => valueAt(rounds, index));
    return [...new Set(retried)].map((round) => requestOf(position, round));
  });
  const lowerAll = keys.filter((key) => requests.every((request) => lowers(key, request)));
  return (position, round) => {
    const request = requestOf(position, round);
    const applied = keys.filter((key) => lowerAll.includes(key) || !lowers(key, request));
    return Object.fromEntries(applied.map((key) => [key, given[key]]));
  };
}
