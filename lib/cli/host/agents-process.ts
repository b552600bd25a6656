import { type Agent, startAgent } from "../../agent/agent.js";
import { closeInheritedDescriptors } from "../../agent/process/descriptors.js";
import type { AgentsMessage, AgentsRequest } from "./agents.js";
import { clientFor } from "./client-for.js";

const IDLE_CALL_SECONDS = 0.1;

const agents = new Map<string, Promise<Agent>>();

function send(message: AgentsMessage): void {
  // If the parent has exited, the `disconnect` handler deals with it.
  process.send?.(message, undefined, undefined, () => {});
}

async function start({ node, connection, workDir }: Extract<AgentsRequest, { do: "start" }>): Promise<void> {
  const { name, cluster, tags, ...capacity } = node;
  let joined = false;
  const starting = startAgent({
    client: clientFor(connection),
    name,
    cluster,
    tags,
    capacity,
    workDir,
    isLocal: true,
    idleCallSeconds: IDLE_CALL_SECONDS,
    log: (line) => send(joined ? { log: `${name}: ${line}` } : { log: line, routine: true }),
  });
  agents.set(name, starting);
  const { done } = await starting;
  joined = true;
  done.catch((error: Error) => send({ log: `${name}: ${error.message}` }));
}

async function stop(name: string, forGood: boolean): Promise<void> {
  const agent = await agents.get(name)?.catch(() => undefined);
  await agent?.stop({ forGood });
  agents.delete(name);
}

async function leave(): Promise<never> {
  await Promise.all([...agents.keys()].map((name) => stop(name, false)));
  process.exit(0);
}

closeInheritedDescriptors();
process.on("message", (request: AgentsRequest & { id: number }) => {
  (request.do === "start" ? start(request) : stop(request.name, request.forGood)).then(
    () => send({ replyTo: request.id }),
    (error: Error) => send({ replyTo: request.id, error: error.message }),
  );
});
// The channel closes both when the parent asks and when it dies.
for (const event of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP"]) process.on(event, leave);
