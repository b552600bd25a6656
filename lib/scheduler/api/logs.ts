import { Agents } from "../../backends/agents.js";
import { NotFoundError } from "../../model/errors.js";
import { isOnPlatform } from "../../model/task.js";
import { plural } from "../../model/units.js";
import type { Operation } from "./caller.js";
import { findScope } from "./lookup.js";

export const logs: Operation<"logs"> = async (services, request) => {
  const { tasks } = services.store;
  const { job, scope } = await findScope(services, request);
  const task = await tasks.get({ job: job.id, group: scope.group ?? 0, index: request.index });
  const attempts = task ? await tasks.allAttempts(task) : [];
  const attempt =
    request.attempt === undefined
      ? (attempts.findLast(({ cause }) => cause === "success") ?? attempts.at(-1))
      : attempts.find(({ number }) => number === request.attempt);
  if (!attempt) {
    const which = request.attempt === undefined ? "has had no attempt" : `has no attempt ${request.attempt}`;
    const made = attempts.length > 0 ? `: it has had ${plural(attempts.length, "attempt")}` : "";
    throw new NotFoundError(`${request.group}:${request.index} ${which}${made}`);
  }
  // Fargate and Batch write to the same log group, so the Fargate backend can read the logs of both.
  const platform = isOnPlatform(attempt) ? await services.platforms("fargate") : undefined;
  const agents = new Agents(services.store.logs);
  const { after, tailBytes } = request;
  if (tailBytes === undefined) return (platform ?? agents).readLog(attempt, after, services.now());

  const { id, number, logStream } = attempt;
  const end = platform
    ? Buffer.from(logStream ? await platform.logTail(id, logStream) : "")
    : await agents.logTail(id);
  const pieces = [
    { cutBytes: Math.max(0, end.length - tailBytes), data: end.subarray(-tailBytes).toString("base64") },
  ];
  return { attempt: number, pieces, next: "", complete: true };
};
