import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import type { Connection } from "../../lib/embedded/connection.js";
import { loadStack, settingOf } from "../../lib/embedded/template/stack.js";
import type { JobReport } from "../../lib/model/report.js";
import { DynamoTable } from "../../lib/store/dynamo-table.js";
import { openStore, type Store } from "../../lib/store/store.js";
import { Sandbox } from "../support/drover.js";

const open = new Set<Sandbox>();

/** Lends `work` a temporary folder, and afterwards ends the commands that it started there. */
export async function inSandbox<Result>(work: (box: Sandbox) => Promise<Result>): Promise<Result> {
  const box = new Sandbox();
  open.add(box);
  try {
    return await work(box);
  } finally {
    await box.close();
    open.delete(box);
  }
}

export async function closeSandboxes(): Promise<void> {
  await Promise.all([...open].map((box) => box.close()));
}

/** Starts `drover serve` with its defaults, and one node with that many slots. */
export function serveSlots(box: Sandbox, slots: number): ReturnType<Sandbox["serve"]> {
  box.write("drover.yaml", { localNodes: [{ name: "n1", cpus: slots, memory: `${slots} GB` }] });
  return box.serve();
}

/** Opens a running runtime's table, so that a benchmark can seed it. */
export function storeOf(connection: Connection): Store {
  const dynamo = new DynamoDBClient({
    endpoint: connection.url,
    region: connection.region,
    credentials: connection,
  });
  return openStore(new DynamoTable(dynamo, settingOf(loadStack(), "TABLE_NAME")), 1, Date.now);
}

export function jobOf(group: object): object {
  return { name: "bench", groups: [{ name: "work", ...group }] };
}

/** A figure counts only if the work behind it was done. */
export function checkSucceeded({ state, counts }: JobReport, tasks: number): void {
  if (state !== "succeeded" || counts.succeeded !== tasks)
    throw new Error(`A job of ${tasks} tasks ended as ${state}, with ${JSON.stringify(counts)}.`);
}

export async function secondsFor(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}
