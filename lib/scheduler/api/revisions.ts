import type { ResponseOf } from "../../model/routes.js";
import { valueAt } from "../../policy/progress/run-lengths.js";
import type { Operation } from "./caller.js";
import { findJob } from "./lookup.js";

/** A task's revision includes its round, which tells a task that has failed again from one that has stayed failed. */
export const revisions: Operation<"revisions"> = async (services, request) => {
  const { progress } = await findJob(services, request.job);
  const runs: ResponseOf<"revisions">["runs"] = [];
  for (const { stages, rounds } of progress.groups) {
    let index = 0;
    for (const [stage, length] of stages) {
      for (const end = index + length; index < end; index++) {
        const revision = `${stage}.${valueAt(rounds, index)}`;
        const last = runs.at(-1);
        if (last?.revision === revision) last.tasks++;
        else runs.push({ revision, tasks: 1 });
      }
    }
  }
  return { runs };
};
