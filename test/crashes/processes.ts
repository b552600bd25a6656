import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { isAlive } from "../support/drover.js";

function allProcesses() {
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 0 && isAlive(pid))
    .flatMap((pid) => {
      const read = (file: string) => readFileSync(`/proc/${pid}/${file}`, "utf8").replaceAll("\0", " ");
      try {
        const parent = Number(/^PPid:\s*(\d+)/m.exec(read("status"))?.[1]);
        const command = read("cmdline");
        return [
          { pid, parent, command, traces: [command, read("environ"), readlinkSync(`/proc/${pid}/cwd`)] },
        ];
      } catch {
        // The process has just ended, or belongs to another user.
        return [];
      }
    });
}

/** Returns the commands of the processes that run in a folder, or name it in their arguments or environment. */
export function processesIn(folder: string) {
  return allProcesses()
    .filter(({ traces }) => traces.some((trace) => trace.includes(folder)))
    .map(({ command }) => command);
}

export function agentsProcessOf(serve: number | undefined) {
  return allProcesses().find(({ parent, command }) => parent === serve && command.includes("local-agents"))
    ?.pid;
}
