import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { InputError } from "../../lib/model/errors.js";
import { DROVER } from "../support/drover.js";
import { eventually, type FakeScheduler } from "./fake-scheduler.js";

async function serve(scheduler: FakeScheduler) {
  const server = createServer(async (request, response) => {
    const [, , , node, sync] = request.url!.split("/");
    try {
      const answer = scheduler.answer(sync ? "sync" : "join", { ...((await json(request)) as object), node });
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer));
    } catch (error) {
      if (!(error instanceof InputError)) return void response.destroy();
      const refusal = { error: error.name, message: error.message, problems: error.problems };
      response.writeHead(409, { "content-type": "application/json" }).end(JSON.stringify(refusal));
    }
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Starts the built `drover agent`, which calls the fake scheduler over HTTP. */
export async function spawnAgent(scheduler: FakeScheduler, workDir: string, env = {}, flags: string[] = []) {
  const where = ["--endpoint", await serve(scheduler), "--work-dir", workDir, "--idle-call", "20ms"];
  const child = spawn(process.execPath, [DROVER, "agent", "--cluster", "lab", ...where, ...flags], {
    env: { ...process.env, ...env },
  });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) child[name].on("data", (data) => (output[name] += data));
  const exited = once(child, "close").then(([status]) => ({ status, ...output }));
  onTestFinished(async () => {
    child.kill();
    await exited;
  });

  const kill = async ({ watchdogToo }: { watchdogToo: boolean }) => {
    const children = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,command="], { encoding: "utf8" });
    const watchdog = new RegExp(`^ *(\\d+) +${child.pid} .*drover-watchdog`, "m").exec(children)![1];
    if (watchdogToo) process.kill(Number(watchdog), "SIGKILL");
    child.kill("SIGKILL");
    await exited;
  };
  return { child, output, exited, kill };
}

export async function startAgentProcess(...args: Parameters<typeof spawnAgent>) {
  const agent = await spawnAgent(...args);
  await eventually(() => {
    if (!agent.output.stderr.includes("joined")) throw new Error(`not joined: ${agent.output.stderr}`);
  });
  return agent;
}
