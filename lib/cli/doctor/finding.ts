import { EXIT } from "../command.js";
import { answer } from "../output.js";
import { lines, paint, wrap } from "../text.js";

/** A `note` is worth knowing and stops nothing. A `problem` will make work fail or wait. */
export interface Finding {
  check: string;
  level: "ok" | "note" | "problem";
  detail: string;
  remedy?: string;
}

export const passed = (check: string, detail: string): Finding => ({ check, level: "ok", detail });

export function note(check: string, detail: string, remedy: string): Finding {
  return { check, level: "note", detail, remedy };
}

export function problem(check: string, detail: string, remedy: string): Finding {
  return { check, level: "problem", detail, remedy };
}

const COLOURS = { ok: "green", note: "yellow", problem: "red" } as const;
const INDENT = " ".repeat("problem  ".length);

/** Prints the findings, and fails the command if any is a problem. */
export function reportFindings(flags: { json?: boolean }, findings: Finding[]): void {
  const ok = findings.every(({ level }) => level !== "problem");
  answer(flags, { ok, findings }, () => lines(...findings.map(render)));
  if (!ok) process.exitCode = EXIT.jobFailed;
}

function render({ check, level, detail, remedy }: Finding): string {
  const text = [`${check}: ${detail}`, remedy ?? []].flat().flatMap((part) => part.split("\n"));
  const block = lines(...text.map((line) => wrap(line, INDENT)));
  return paint(COLOURS[level], level) + block.slice(level.length);
}
