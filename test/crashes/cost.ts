import { readFileSync } from "node:fs";
import { expect } from "vitest";
import type { Sandbox } from "../support/drover.js";

export interface Cost {
  /** This is summed over all threads. Unlike wall-clock time, it does not depend on what else the machine is doing. */
  cpuSeconds: number;
  peakMiB: number;
}

/** Only `npm run limits` applies the strict time limit, because the other suites must pass on a slow machine too. */
export const IS_TIMED = Boolean(process.env.DROVER_TIMED);
const QUICK: Cost = { cpuSeconds: 2, peakMiB: 256 };
export const COST_OF_PARSING: Cost = { cpuSeconds: 5, peakMiB: 512 };
const TICKS_PER_SECOND = 100;

function costIn(proc: string): Cost {
  const [user, system] = proc
    .slice(proc.indexOf(") ") + 2)
    .split(" ")
    .slice(11, 13)
    .map(Number);
  const peakMiB = Math.round(Number(/^VmHWM:\s*(\d+)/m.exec(proc)?.[1]) / 1024);
  return { cpuSeconds: (user + system) / TICKS_PER_SECOND, peakMiB };
}

export function costSoFar(pid: number | undefined) {
  return costIn(["stat", "status"].map((file) => readFileSync(`/proc/${pid}/${file}`, "utf8")).join(""));
}

/** Runs a command to its end, and adds what its process cost. */
export async function measured(box: Sandbox, ...args: string[]) {
  const meter = `const fs = require("node:fs");
    const read = (file) => fs.readFileSync("/proc/self/" + file, "utf8");
    process.on("exit", () => fs.writeFileSync(__dirname + "/cost-" + process.pid, read("stat") + read("status")));`;
  box.env.NODE_OPTIONS = `--require ${JSON.stringify(box.write("meter.cjs", meter))}`;
  const { child, finished } = box.start(...args);
  return { ...(await finished), ...costIn(box.read(`cost-${child.pid}`)) };
}

export function expectCheap({ cpuSeconds, peakMiB }: Cost, what: string, bound = QUICK) {
  if (IS_TIMED) console.log(`${cpuSeconds.toFixed(2)} s, ${peakMiB} MB: ${what}`);
  expect.soft(peakMiB).toBeLessThanOrEqual(bound.peakMiB);
  expect.soft(cpuSeconds).toBeLessThanOrEqual(bound.cpuSeconds * (IS_TIMED ? 1 : 5));
}
