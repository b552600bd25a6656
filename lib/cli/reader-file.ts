// A console that finds no runtime keeps the state folder open to read it, and marks that with this file. A command that
// needs the folder removes the file, and the console then lets go.
import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";

const fileIn = (stateDir: string): string => join(stateDir, "reader");

export function markReader(stateDir: string): Promise<void> {
  return writeFile(fileIn(stateDir), "", { mode: 0o600 });
}

export function mayReaderStay(stateDir: string): boolean {
  return existsSync(fileIn(stateDir));
}

export function askReaderToLeave(stateDir: string): Promise<void> {
  return rm(fileIn(stateDir), { force: true });
}
