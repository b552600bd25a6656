import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Really runs a command line, in a process group that ends with its first process as a container does. */
export function runAsContainer([program, ...rest]: string[], variables: Record<string, string>) {
  const folder = mkdtempSync(join(tmpdir(), "drover-container-"));
  const env = { PATH: process.env.PATH, TMPDIR: folder, ...variables };
  const child = spawn(program!, rest, {
    env,
    cwd: folder,
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const chunks: Buffer[] = [];
  child.stdout.on("data", (chunk) => chunks.push(chunk));
  child.on("exit", () => {
    try {
      process.kill(-child.pid!, "SIGKILL");
    } catch {
      // Nothing was left running.
    }
  });
  // Empty lines are dropped, as CloudWatch drops them.
  const lines = () => Buffer.concat(chunks).toString().split("\n").filter(Boolean);
  const ended = once(child, "close").then(([exitCode]) => {
    rmSync(folder, { recursive: true });
    return { exitCode: exitCode as number, lines: lines() };
  });
  return { ended, lines, terminate: () => child.kill("SIGTERM") };
}
