import type { DroverClient } from "../../lib/client/client.js";
import { type Sandbox, until } from "./drover.js";

/** This configuration leaves the cluster to the agents that a test starts. */
export const NO_LOCAL_NODES = { clusters: [{ name: "lab" }], localNodes: [] };

/** Starts an agent with 96 cpus that calls as seldom as one on AWS does. */
export function startSlowAgent(box: Sandbox) {
  return box.start("agent", ..."--cluster lab --cpus 96 --memory 96GB --idle-call 20s --name n1".split(" "));
}

/** Holds the agent still while `book` fills its node, as the pause between an idle agent's calls does on AWS. */
export async function betweenCalls<Result>(
  agent: ReturnType<Sandbox["start"]>,
  client: DroverClient,
  tasks: number,
  book: () => Promise<Result>,
) {
  await until(async () => (await client.call("capacity", {})).nodes.length > 0);
  agent.child.kill("SIGSTOP");
  try {
    const result = await book();
    const running = async () => (await client.call("jobs", {})).jobs.map(({ counts }) => counts.running ?? 0);
    await until(async () => (await running()).reduce((sum, count) => sum + count) >= tasks, 300_000);
    return result;
  } finally {
    agent.child.kill("SIGCONT");
  }
}
