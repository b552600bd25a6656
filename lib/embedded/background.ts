import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { ACCOUNT, REGION } from "./account.js";
import type { Cloud } from "./cloud.js";
import { settingOf } from "./template/stack.js";

const DAY_MS = 86_400_000;
const EXPIRY_INTERVAL_MS = 10 * 60_000;
// Removals are made in small batches with pauses between them, so that a large backlog never holds up work.
const EXPIRY_BATCH = 200;
const EXPIRY_PAUSE_MS = 20;

/**
 * Calls the targets of the template's scheduled rules in a loop. It ignores their rates, and waits `pauseMs`
 * instead.
 */
export function runSchedule(cloud: Cloud, pauseMs: number, signal: AbortSignal): Promise<void> {
  const { functions, stack } = cloud;
  const scheduled = stack.triggers.filter(({ pattern }) => !pattern);
  return untilAborted(signal, async () => {
    await sleep(pauseMs, undefined, { signal });
    for (const { ruleArn, functionArn, input } of scheduled) {
      while (!functions.hasCapacity) await once(functions, "finished", { signal });
      await functions.invoke(functions.find(functionArn), input ?? JSON.stringify(scheduledEvent(ruleArn)));
    }
  });
}

/** Removes expired items and old executions at regular intervals. */
export function runExpiry({ stack, dynamoDb, executions }: Cloud, signal: AbortSignal): Promise<void> {
  const retentionMs = Number(settingOf(stack, "RETENTION_DAYS")) * DAY_MS;
  return untilAborted(signal, async () => {
    const expirations = [
      ...[...dynamoDb.tables.values()].map(({ items }) => items.expire(Date.now())),
      ...stack.machines.map(({ arn }) => executions.expire(arn, Date.now() - retentionMs)),
    ];
    let removed = 0;
    for (const expiration of expirations) {
      for await (const _ of expiration) {
        if (++removed % EXPIRY_BATCH === 0) await sleep(EXPIRY_PAUSE_MS, undefined, { signal });
      }
    }
    await sleep(EXPIRY_INTERVAL_MS, undefined, { signal });
  });
}

async function untilAborted(signal: AbortSignal, iteration: () => Promise<void>): Promise<void> {
  try {
    while (!signal.aborted) await iteration();
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

function scheduledEvent(ruleArn: string): object {
  return {
    version: "0",
    id: randomUUID(),
    "detail-type": "Scheduled Event",
    source: "aws.events",
    account: ACCOUNT,
    time: new Date().toISOString(),
    region: REGION,
    resources: [ruleArn],
    detail: {},
  };
}
