import { taskId } from "../../../lib/model/execution.js";
import type { Task, TaskAttempt } from "../../../lib/model/task.js";
import { roundAttempts } from "../../../lib/policy/retry/attempts.js";
import type { Facts } from "./facts.js";
import { ensure } from "./violation.js";

/** So many lost attempts or dead executions fail a task, whatever its command would have done. */
const MAX_LOSSES = 20;

/** Checks one write of a task's item. */
export function checkTask(facts: Facts, before: Task | undefined, after: Task): void {
  const id = taskId(after.owner);
  const attempts = roundAttempts(after);
  const sameRound = before?.owner.round === after.owner.round;
  const [was, is] = [sameRound ? before.outcome?.state : undefined, after.outcome?.state];
  const winners = attempts.filter(({ cause }) => cause === "success");
  if (facts.world.trace) facts.world.note(`  ${id} ${is ?? ""}: ${attempts.map(describe).join(", ")}`);

  ensure(2, !was || was === is, () => `${id} had ${was}, and now has ${is}`);
  ensure(2, winners.length <= 1, () => `${id} succeeded ${winners.length} times`);
  ensure(
    2,
    !is || (is === "succeeded") === (winners.length === 1),
    () => `${id} has ${is} with ${winners.length} successes`,
  );
  if (winners[0])
    ensure(
      5,
      after.output === JSON.stringify(winners[0].id),
      () => `${id} has the output of ${after.output}`,
    );
  if (is === "failed") {
    const isOwnFault = attempts.some(({ cause = "" }) =>
      ["exit", "timeout", "out-of-memory", "launch-failed"].includes(cause),
    );
    const losses = Math.max(attempts.length, after.replacements ?? 0);
    ensure(
      1,
      isOwnFault || losses >= MAX_LOSSES,
      () => `${id} failed through no fault of its own: ${after.outcome?.reason}`,
    );
  }
  if (sameRound && (after.replacements ?? 0) > (before.replacements ?? 0))
    facts.world.met("replaced execution", id);

  const causes = new Map(before?.attempts.map(({ id, cause }) => [id, cause]));
  for (const attempt of after.attempts) {
    const cause = causes.get(attempt.id);
    ensure(
      5,
      !cause || cause === attempt.cause,
      () => `${attempt.id} ended as ${cause}, and then as ${attempt.cause}`,
    );
    if (!cause && attempt.cause) checkEnding(facts, attempt);
  }
}

function checkEnding(
  facts: Facts,
  { id, number, cause, exitCode, speculative, belowRequest }: TaskAttempt,
): void {
  const { world } = facts;
  const process = facts.processes.get(id);
  facts.endedAt.set(id, world.clock.now());
  ensure(
    7,
    !process || process.ended || facts.cutOff.has(id),
    () => `${id} ended as ${cause}, and still runs`,
  );
  const real = process?.ended?.evidence.exitCode;
  ensure(5, exitCode === undefined || exitCode === real, () => `${id} exited with ${real}, not ${exitCode}`);
  ensure(5, cause !== "success" || real === 0, () => `${id} is a success, and exited with ${real}`);
  const told = process?.assignment.env.DROVER_ATTEMPT ?? String(number);
  ensure(5, told === String(number), () => `${id} is attempt ${number}, and ran as attempt ${told}`);

  world.met(`cause ${cause}`, id);
  if (speculative && cause === "success") world.met("winning copy", id);
  if (belowRequest) world.met("learned size", id);
}

function describe({ id, cause = "live", settled }: TaskAttempt): string {
  return `${id.split(".").slice(3).join(".")} ${cause}${settled ? ` then ${settled.action}` : ""}`;
}
