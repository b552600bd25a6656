import type { Command } from "commander";
import { DroverClient } from "../../client/client.js";
import { type CommonFlags, command } from "../command.js";
import { type Finding, reportFindings } from "../doctor/finding.js";
import { checkScheduler, checkStack } from "../doctor/scheduler-checks.js";

export function doctorCommand(): Command {
  return command(
    "doctor",
    "Check this machine or a deployment, and say what to fix",
    "drover doctor",
    "drover doctor --stack Drover",
  ).action(async (flags: CommonFlags) => reportFindings(flags, await examine(flags)));
}

async function examine(flags: CommonFlags): Promise<Finding[]> {
  const { stack, endpoint } = flags;
  if (endpoint !== undefined) return checkScheduler(new DroverClient({ endpoint }), flags);
  if (stack === undefined) return (await import("../doctor/machine-checks.js")).checkMachine(flags);
  const { findDeployment } = await import("../../client/stack.js");
  const deployment = await findDeployment(stack);
  return [
    checkStack(stack, deployment.status),
    ...(await checkScheduler(new DroverClient(deployment), flags)),
  ];
}
