/**
 * A directive is one setting of a process. Its value is text or a list of texts, or is undefined if only running
 * Groovy could tell.
 */
export interface Directive {
  value: string | string[] | undefined;
  line: number | undefined;
}

/** Directives are keyed by their dotted name, such as `retry_strategy.memory.operand`. */
export type Directives = Map<string, Directive>;

/** A block holds the directives that a file gives to the processes that one selector matches. */
export interface ProcessBlock {
  pattern: string;
  line: number | undefined;
  directives: Directives;
}

export interface Machine {
  cpus: number;
  memoryMiB: number;
}

export type Warn = (line: number | undefined, message: string) => void;
