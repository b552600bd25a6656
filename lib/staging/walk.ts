import { lstatSync, readdirSync, type Stats, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { InputError, quote } from "../model/errors.js";
import { MAX_FILES } from "../model/input-limits.js";
import {
  baseOf,
  comparePaths,
  escapePattern,
  isWithin,
  literalPath,
  matcherOf,
  mayOverlap,
  normalizePath,
} from "../model/paths.js";
import { plural } from "../model/units.js";

export interface Found {
  /** The path is spelled as the pattern spells it, so it is relative to the root unless the pattern is absolute. */
  path: string;
  /** These describe what a link points to, and not the link. */
  stats: Stats;
}

export interface WalkOptions {
  /** The walk leaves out these paths, and all that is in them. */
  skip?(path: string): boolean;
  /** It is called with each link before the link is followed. */
  onLink?(file: string): void;
}

const SLICE_MS = 10;
let sliceBegan = 0;

/**
 * Small file operations are several times faster when they are synchronous. A loop of them calls this, so that it
 * does not hold up the rest of its process.
 */
export async function yieldIfDue(): Promise<void> {
  if (performance.now() - sliceBegan < SLICE_MS) return;
  await setImmediate();
  sliceBegan = performance.now();
}

/** Returns undefined if nothing is there, which includes a dangling link and a path that leads through a file. */
export function statIfPresent(file: string, stat: typeof statSync = statSync): Stats | undefined {
  try {
    return stat(file, { throwIfNoEntry: false });
  } catch (error) {
    if (["ENOTDIR", "ELOOP"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

/** Returns the files and folders that a pattern matches, sorted by path. */
export async function glob(root: string, pattern: string, options: WalkOptions = {}): Promise<Found[]> {
  const literal = literalPath(pattern);
  if (literal !== undefined) return lookAt(root, literal, options);
  const matches = matcherOf(pattern);
  const found: Found[] = [];
  const base = normalizePath(baseOf(pattern));
  for (const start of lookAt(root, base, options)) {
    await descend(root, start, options, {
      mayLeadToMatch: (path) => mayOverlap(escapePattern(path), pattern),
      visit(one) {
        if (one === start) return true;
        if (matches(one.path) === undefined)
          return !/\/\.[^/]*$/.test(`/${one.path}`) || /(^|\/)\./.test(pattern);
        found.push(one);
        return false;
      },
    });
  }
  return found.sort((a, b) => comparePaths(a.path, b.path));
}

/** Returns the files that a pattern covers, and the folders among them that are empty. */
export async function filesCovered(
  root: string,
  pattern: string,
  options: WalkOptions = {},
): Promise<Found[]> {
  const found: Found[] = [];
  for (const match of await glob(root, pattern, options)) {
    await descend(root, match, options, {
      mayLeadToMatch: () => true,
      visit(one) {
        const last = found.at(-1);
        if (last?.stats.isDirectory() && isWithin(one.path, last.path)) found.pop();
        if (one.path !== "." && found.push(one) > MAX_FILES)
          throw new InputError(`${quote(pattern)} is over the limit of ${plural(MAX_FILES, "file")}`);
        return true;
      },
    });
  }
  return found;
}

interface Visitor {
  mayLeadToMatch(path: string): boolean;
  /** Returns whether to go on into a folder. */
  visit(found: Found): boolean;
}

/** Links are followed, except one that leads back to a folder above it. */
async function descend(
  root: string,
  found: Found,
  options: WalkOptions,
  visitor: Visitor,
  above: Stats[] = [],
): Promise<void> {
  const { path, stats } = found;
  if (above.some(({ dev, ino }) => dev === stats.dev && ino === stats.ino)) return;
  if (!visitor.visit(found) || !stats.isDirectory()) return;
  for (const name of readdirSync(resolve(root, path)).sort()) {
    await yieldIfDue();
    const inner = join(path, name);
    for (const child of visitor.mayLeadToMatch(inner) ? lookAt(root, inner, options) : [])
      await descend(root, child, options, visitor, [...above, stats]);
  }
}

/** Sockets, pipes and devices have no content, so they count as absent. */
function lookAt(root: string, path: string, { skip, onLink }: WalkOptions): Found[] {
  if (skip?.(path)) return [];
  const file = resolve(root, path);
  if (onLink && statIfPresent(file, lstatSync)?.isSymbolicLink()) onLink(file);
  const stats = statIfPresent(file);
  return stats?.isFile() || stats?.isDirectory() ? [{ path, stats }] : [];
}
