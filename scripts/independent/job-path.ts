import { equal } from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  GetExecutionHistoryCommand,
  ListExecutionsCommand,
  ListStateMachinesCommand,
  SFNClient,
} from "@aws-sdk/client-sfn";
import { findRuntime } from "../../lib/embedded/connection.js";
import { eventually, ROOT, run, whileRunning } from "../checks.js";

/** Each entry lists the states that one execution entered and how it ended. The order does not depend on timing. */
export type Paths = string[];

const DROVER = join(ROOT, "dist/drover.js");

export const CONFIG = { clusters: [{ name: "lab", backend: { type: "agents" } }] };

/** This job takes the Task machine round its loop, and the Job machine through a dependency. */
const JOB = {
  groups: [
    { name: "flaky", command: '[ "$DROVER_ATTEMPT" -gt 1 ] || exit 75', retry: { exitCodes: [75] } },
    { name: "after", command: "true", dependsOn: ["flaky"] },
  ],
};

export function pathsOnMoto(folder: string, endpoint: string): Promise<Paths> {
  const where = ["--endpoint", endpoint];
  return whileRunning(
    [process.execPath, DROVER, "agent", "--cluster", "lab", ...where],
    { cwd: folder },
    async () => {
      await runJob(folder, where);
      return readPaths(new SFNClient({}));
    },
  );
}

export function pathsEmbedded(folder: string): Promise<Paths> {
  const stateDir = join(folder, "embedded");
  const where = ["--state", stateDir];
  return whileRunning([process.execPath, DROVER, "serve", ...where], { cwd: folder }, async () => {
    const { url, ...credentials } = await eventually("drover serve", () => findRuntime(stateDir));
    await runJob(folder, where);
    return readPaths(new SFNClient({ endpoint: url, credentials }));
  });
}

async function runJob(folder: string, where: string[]): Promise<void> {
  writeFileSync(join(folder, "job.json"), JSON.stringify(JOB));
  const drover = async (...args: string[]): Promise<{ id: string; state: string }> =>
    JSON.parse(await run(folder, process.execPath, DROVER, ...args, ...where, "--json"));
  const { id } = await drover("submit", "job.json");
  const state = await eventually("the job's end", async () => {
    const report = await drover("status", id);
    return ["waiting", "running"].includes(report.state) ? undefined : report.state;
  });
  equal(state, "succeeded");
}

async function readPaths(client: SFNClient): Promise<Paths> {
  const { stateMachines = [] } = await client.send(new ListStateMachinesCommand({}));
  const paths: Paths = [];
  for (const { stateMachineArn } of stateMachines) {
    const executions = await eventually("every execution's end", async () => {
      const { executions = [] } = await client.send(new ListExecutionsCommand({ stateMachineArn }));
      return executions.some(({ status }) => status === "RUNNING") ? undefined : executions;
    });
    for (const { executionArn, status } of executions) {
      const { events = [] } = await client.send(
        new GetExecutionHistoryCommand({ executionArn, maxResults: 1000 }),
      );
      const entered = events.flatMap(({ stateEnteredEventDetails }) => stateEnteredEventDetails?.name ?? []);
      paths.push(`${entered.join(" ")}: ${status}`);
    }
  }
  return paths.sort();
}
