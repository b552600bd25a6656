import {
  chmodSync,
  constants,
  copyFileSync,
  mkdirSync,
  readFileSync,
  type Stats,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { copyFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { z } from "zod";
import { InputError } from "../model/errors.js";
import { StagingError } from "../model/files.js";
import { MIB } from "../model/units.js";
import { statIfPresent } from "./walk.js";

/** A file of this size or more is linked, and not copied, where the file system cannot clone it. */
export const LINK_FROM_BYTES = 16 * MIB;

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Turns a fault of the file system into an error for the job's owner. Another attempt may not meet it. */
export async function explained<Value>(what: string, work: () => Value | Promise<Value>): Promise<Value> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Error) || error instanceof StagingError) throw error;
    if (error instanceof InputError) throw new StagingError(error.message);
    if (!("syscall" in error)) throw error;
    throw new StagingError(
      `${what}: ${codeOf(error) === "ENOSPC" ? "the disk is full" : error.message}`,
      false,
    );
  }
}

/** Runs an act that makes a file, and makes the file's folder first if that turns out to be missing. */
export function inFolderOf(file: string, act: () => void): void {
  try {
    act();
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
    mkdirSync(dirname(file), { recursive: true });
    act();
  }
}

export function readIfPresent(file: string): string | undefined {
  return statIfPresent(file) && readFileSync(file, "utf8");
}

/** A record that a crash has cut short counts as absent. */
export function readRecord<Value>(file: string, schema: z.ZodType<Value>): Value | undefined {
  const text = readIfPresent(file);
  try {
    return text ? schema.parse(JSON.parse(text)) : undefined;
  } catch {
    return undefined;
  }
}

export function writeRecord(file: string, record: { path: string } & Record<string, unknown>): void {
  inFolderOf(file, () => writeFileSync(file, JSON.stringify(record)));
}

export function isExecutable({ mode }: Stats): boolean {
  return (mode & 0o100) !== 0;
}

/** Gives a copy its time and its executable bit, and lets its owner write to it. */
export function setAttributes(file: string, executable: boolean | undefined, time: Date): void {
  const { mode } = statSync(file);
  const wanted = (executable ? mode | ((mode & 0o444) >> 2) : mode & ~0o111) | 0o600;
  if (wanted !== mode) chmodSync(file, wanted & 0o777);
  utimesSync(file, time, time);
}

/** Copies a file, as a copy-on-write clone where the file system can make one. */
export async function copy(from: string, to: string, bytes: number): Promise<void> {
  if (bytes < LINK_FROM_BYTES) copyFileSync(from, to, constants.COPYFILE_FICLONE);
  else await copyFile(from, to, constants.COPYFILE_FICLONE);
}

/** Returns false if the file system cannot clone the file. */
export function clone(from: string, to: string): boolean {
  return succeeds(() => copyFileSync(from, to, constants.COPYFILE_FICLONE_FORCE));
}

/** Returns whether an act that the file system may not support has worked. */
export function succeeds(act: () => void): boolean {
  try {
    act();
    return true;
  } catch {
    return false;
  }
}
