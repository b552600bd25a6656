// When one runtime hands over to the next, the local agents go on with their attempts. This file in the state folder
// tells the next runtime where they wait for it.
import { readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";

/** Other commands leave the state folder to the next runtime for this long. */
const RESERVED_MS = 15_000;

const fileIn = (stateDir: string): string => join(stateDir, "handover");

export function beginHandover(stateDir: string, socketPath: string): Promise<void> {
  return writeFile(fileIn(stateDir), socketPath, { mode: 0o600 });
}

export async function isHandoverUnderWay(stateDir: string): Promise<boolean> {
  const file = await stat(fileIn(stateDir)).catch(() => undefined);
  return file !== undefined && Math.abs(Date.now() - file.mtimeMs) < RESERVED_MS;
}

/** Returns the path of the agents' socket, if there is a handover. */
export function readHandover(stateDir: string): Promise<string | undefined> {
  return readFile(fileIn(stateDir), "utf8").catch(() => undefined);
}

export function endHandover(stateDir: string): Promise<void> {
  return rm(fileIn(stateDir), { force: true });
}
