import type { Token } from "./tokens.js";

export interface Place {
  file: string;
  line?: number;
}

/** A directive is one setting of a process. It is either a literal, kept as text, or an expression to evaluate. */
export type Directive = { place: Place } & ({ literal: string | string[] } | { expression: Token[] });

/** Directives are keyed by their dotted name, such as `retry_strategy.memory.operand`. */
export type Directives = Map<string, Directive>;

/** A block holds the directives that a file gives to the processes that one selector matches. */
export interface ProcessBlock {
  /** A block without a selector is for every process. */
  selector?: { kind: "withName" | "withLabel"; pattern: string; place: Place };
  directives: Directives;
}

export interface Machine {
  cpus: number;
  memoryMiB: number;
}

export type Warn = (place: Place, message: string) => void;
